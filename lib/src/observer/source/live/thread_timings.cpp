#include "observer/source/live/thread_timings.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

#include "observer/source/live/proc/cgroup.hpp"

namespace threadvitals::live {

void ThreadTimings::add(source::Sample& sample, int cpu, const proc::Sched& sched) {
  const Reading reading{&sample, cpu, sched, steady_seconds()};
  const std::lock_guard lock(mutex_);
  readings_.push_back(reading);
}

void ThreadTimings::apply(pid_t pid, bool in_host) {
  // A CPU's clock is at least as far on as the last run of any thread there, which bounds it without a visit.
  std::map<int, double> least_offsets;
  std::set<int> cpus;
  for (const auto& [sample, cpu, sched, read_at] : readings_) {
    const double offset = sched.last_ran_seconds - read_at;
    double& least = least_offsets.try_emplace(cpu, offset).first->second;
    least = std::max(least, offset);
    if (sample->call) cpus.insert(cpu);
  }
  const auto offsets = cpus.empty() ? std::map<int, ClockOffsets>() : task_clock_offsets(cpus, in_host);

  for (const auto& [sample, cpu, sched, read_at] : readings_) {
    model::Thread& thread = sample->thread;
    if (!sample->call) {
      if (thread.kernel_state != model::KernelState::running) continue;
      thread.cpu_share = sched.utilization;
      if (sched.voluntary_switches == 0) thread.awake_seconds = thread.elapsed_seconds;
      continue;
    }
    sample->undated = sched.last_ran_seconds == 0;
    if (sample->undated) continue;
    const auto offset = offsets.find(cpu);
    const double now = read_at + (offset != offsets.end() ? offset->second.task : least_offsets[cpu]);
    const double asleep = std::clamp(now - sched.last_ran_seconds, 0.0, thread.elapsed_seconds);
    if (offset == offsets.end()) {
      thread.quiet_seconds = asleep;
      continue;
    }
    thread.wait_seconds = asleep;
    // The kernel brings a sleeper's average up to date only when it wakes.
    constexpr double half_life = 0.032;
    if (sched.utilization)
      thread.cpu_share = std::round(*sched.utilization * std::exp2(-asleep / half_life) * 1e3) / 1e3;
  }
  if (std::ranges::any_of(readings_, [](const Reading& one) { return one.sample->undated; }))
    date_by_load_clock(pid, offsets);
}

/// The move that erases a sleeper's last run dates its load average. But a quota stops a cgroup's load clock,
/// which then cannot be compared with the observer's. A quota that is out of sight shows in the other
/// threads.
void ThreadTimings::date_by_load_clock(pid_t pid, const std::map<int, ClockOffsets>& offsets) {
  const auto has_fallen_behind = [&](const Reading& one) {
    const auto offset = offsets.find(one.cpu);
    return offset != offsets.end() && one.sched.last_ran_seconds - one.sched.averaged_seconds >
                                          offset->second.task - offset->second.load + 1;
  };
  if (proc::read_throttling("/proc/" + std::to_string(pid)).value_or(proc::Throttling()).throttled_periods >
          0 ||
      std::ranges::any_of(readings_, has_fallen_behind))
    return;
  for (const auto& [sample, cpu, sched, read_at] : readings_) {
    const auto offset = offsets.find(cpu);
    if (!sample->undated || sched.averaged_seconds == 0 || offset == offsets.end()) continue;
    sample->undated = false;
    sample->thread.quiet_seconds = std::clamp(read_at + offset->second.load - sched.averaged_seconds, 0.0,
                                              sample->thread.elapsed_seconds);
  }
}

double measure_throttled_shares(const source::ProcessSource& source,
                                std::span<source::Sample* const> samples) {
  const auto read = [folder = "/proc/" + std::to_string(source.pid())] {
    return proc::read_throttling(folder).value_or(proc::Throttling());
  };
  std::map<model::Thread*, source::RunCounts> busy;
  for (source::Sample* sample : samples) {
    const auto counts =
        sample->thread.cpu_share.value_or(0) >= 0.01 ? source.run_counts(sample->thread.id) : std::nullopt;
    if (counts) busy[&sample->thread] = *counts;
  }
  const double start = steady_seconds();
  const proc::Throttling before = busy.empty() ? proc::Throttling() : read();
  if (before.throttled_periods == 0) return 0;
  // A little more than the usual period tells whether it is throttled now.
  std::this_thread::sleep_for(std::chrono::milliseconds(110));
  if (read().throttled_periods == before.throttled_periods) return 0;
  std::this_thread::sleep_for(std::chrono::milliseconds(390));
  for (const auto& [thread, counts] : busy) {
    const std::uint64_t used = source.run_counts(thread->id).value_or(counts).cpu_nanoseconds;
    const double share =
        static_cast<double>(used - counts.cpu_nanoseconds) / 1e9 / (steady_seconds() - start);
    thread->cpu_share = std::min(std::round(share * 1e3) / 1e3, 1.0);
  }
  return proc::throttled_share(before, read());
}

}  // namespace threadvitals::live
