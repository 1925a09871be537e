#pragma once

#include <mutex>
#include <vector>

#include "observer/source/live/proc/task.hpp"
#include "observer/source/live/task_clocks.hpp"
#include "observer/source/process_source.hpp"

namespace threadvitals::live {

/// Works out, in one dump, for how long each thread has waited and how much of a CPU it uses.
class ThreadTimings {
 public:
  /// Notes what the scheduler says of a thread just now. Any thread may call this.
  void add(source::Sample& sample, int cpu, const proc::Sched& sched);

  /// Fills in the threads that were added. `in_host` is as for `may_try_system_call`.
  void apply(pid_t pid, bool in_host);

 private:
  struct Reading {
    source::Sample* sample = nullptr;
    int cpu = 0;
    proc::Sched sched;
    double read_at = 0;
  };

  void date_by_load_clock(pid_t pid, const std::map<int, ClockOffsets>& offsets);

  std::mutex mutex_;
  std::vector<Reading> readings_;
};

/// The scheduler's averages leave out the time in which a cgroup has run out of CPU quota, and so are far too
/// high then. In that case, this measures the threads' shares instead, which takes half a second.
/// Returns the share of those periods in which the quota ran out.
double measure_throttled_shares(const source::ProcessSource& source,
                                std::span<source::Sample* const> samples);

}  // namespace threadvitals::live
