#include "observer/source/live/thread_timings.hpp"

#include <algorithm>
#include <cmath>

#include "observer/source/live/task_clocks.hpp"

namespace threadvitals::live {

void ThreadTimings::add(source::Sample& sample, int cpu, const proc::Sched& sched) {
  const Reading reading{&sample, cpu, sched, steady_seconds()};
  const std::lock_guard lock(mutex_);
  readings_.push_back(reading);
}

void ThreadTimings::apply(bool in_host) {
  // A CPU's clock is at least as far on as the last run of any thread there, which bounds it without a visit.
  std::map<int, double> least_offsets;
  std::set<int> cpus;
  for (const auto& [sample, cpu, sched, read_at] : readings_) {
    const double offset = sched.last_ran_seconds - read_at;
    double& least = least_offsets.try_emplace(cpu, offset).first->second;
    least = std::max(least, offset);
    if (sample->call) cpus.insert(cpu);
  }
  const std::map<int, double> offsets =
      cpus.empty() ? std::map<int, double>() : task_clock_offsets(cpus, in_host);

  for (const auto& [sample, cpu, sched, read_at] : readings_) {
    model::Thread& thread = sample->thread;
    if (!sample->call) {
      if (thread.kernel_state != model::KernelState::running) continue;
      thread.cpu_share = sched.utilization;
      if (sched.voluntary_switches == 0) thread.awake_seconds = thread.elapsed_seconds;
      continue;
    }
    if (sched.last_ran_seconds == 0) continue;
    const auto offset = offsets.find(cpu);
    const double now = read_at + (offset != offsets.end() ? offset->second : least_offsets[cpu]);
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
}

}  // namespace threadvitals::live
