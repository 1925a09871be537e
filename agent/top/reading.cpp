#include "top/reading.hpp"

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "observer/base/file.hpp"
#include "observer/model/lookup.hpp"
#include "observer/source/live/live_process.hpp"
#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::agent {
namespace {

/// Whether each thread that is left has been told to end, or has given up its memory. That can take a while.
bool is_dying(pid_t pid) {
  const proc::TaskFolder tasks(pid);
  const auto ids = base::list_numbers(base::path_of(pid, "task"));
  if (!ids) return !base::ran_short();
  return std::ranges::all_of(*ids, [&](pid_t id) {
    const auto status = tasks.status(id);
    if (!status) return !base::ran_short();
    const bool killed = ((status->pending_signals >> (SIGKILL - 1)) & 1U) != 0;
    return killed || base::read_file(base::path_of(id, "statm")).value_or("").starts_with("0 ");
  });
}

double rejections_of(const model::Pool& pool) {
  return static_cast<double>(pool.rejected.exhausted + pool.rejected.shutdown + pool.rejected.spawn_failed);
}

/// What was not there before has counted from zero.
void set_rates(ProcessReading& now, const ProcessReading& before) {
  const model::Snapshot& earlier = before.dump->snapshot;
  const model::Snapshot& later = now.dump->snapshot;
  const double seconds = std::max(std::chrono::duration<double>(later.time - earlier.time).count(), 0.001);
  const auto rate = [seconds](double from, double to) { return std::max(to - from, 0.0) / seconds; };
  now.cpu =
      std::max(std::chrono::duration<double>(now.cpu_time - before.cpu_time) / (now.time - before.time), 0.0);
  for (const model::Thread& thread : later.threads) {
    const model::Thread* same = model::thread_with_id(earlier, thread.id);
    now.cpu_by_thread[thread.id] =
        std::min(rate(same != nullptr ? same->cpu_seconds : 0, thread.cpu_seconds), 1.0);
  }
  const model::Pool none;
  for (const model::Pool& pool : later.pools) {
    const auto found = std::ranges::find(earlier.pools, pool.id, &model::Pool::id);
    const model::Pool& same = found != earlier.pools.end() ? *found : none;
    now.rates_by_pool[pool.id] = {
        rate(static_cast<double>(same.completed), static_cast<double>(pool.completed)),
        rate(rejections_of(same), rejections_of(pool))};
  }
}

watch::ObserverOptions for_top(watch::ObserverOptions options) {
  options.max_dumps = 0;
  options.history = {};
  options.for_terminal = true;
  return options;
}

}  // namespace

TargetReader::TargetReader(const Selection& selection, watch::ObserverOptions options)
    : follower_log_({.level = base::LogLevel::warning,
                     .sink =
                         [this](base::LogLevel, std::string_view message) {
                           const std::lock_guard lock(mutex_);
                           warning_ = message;
                         }}),
      observer_(for_top(std::move(options)), silent_log_),
      follower_(selection, observer_, follower_log_) {
  take_all_descriptors();
  const TargetFinder::Found found = TargetFinder(selection).find({});
  if (!found.absences.empty()) throw std::runtime_error(found.absences.front());
}

Reading TargetReader::take_dumps() {
  Reading reading;
  follower_.update();
  std::map<int, ProcessReading> latest;
  for (const std::string& name : observer_.processes()) {
    watch::Observer::Dumps dumps = observer_.dumps(name);
    const std::string subject = name + " cannot be read: ";
    for (const std::string& failure : dumps.failures) reading.notices.push_back(subject + failure);
    for (auto& dump : dumps.taken) {
      const int pid = dump->snapshot.pid;
      ProcessReading process{std::move(dump),
                             live::opener(pid)()->cpu_time().value_or(std::chrono::nanoseconds()),
                             base::Clock::now()};
      // What was read of a process as it ended is only a part.
      if (is_dying(pid)) continue;
      if (const auto before = previous_.find(pid); before != previous_.end())
        set_rates(process, before->second);
      reading.processes.push_back(latest[pid] = std::move(process));
    }
  }
  previous_ = std::move(latest);
  return reading;
}

Reading TargetReader::take() {
  if (previous_.empty()) {
    take_dumps();
    std::this_thread::sleep_for(shortest_reading_interval);
  }
  Reading reading = take_dumps();
  for (const model::ProcessStatus& status : observer_.status()) {
    // An exit is told for a minute, or for as long as there is no other process.
    if (status.exit &&
        (previous_.empty() || std::chrono::system_clock::now() < status.exit->time + std::chrono::minutes(1)))
      reading.notices.push_back(status.process + " (pid " + std::to_string(status.exit->pid) +
                                ") has exited.");
  }
  const std::lock_guard lock(mutex_);
  if (!warning_.empty()) reading.notices.push_back(warning_);
  return reading;
}

}  // namespace threadvitals::agent
