#pragma once

#include <chrono>
#include <map>
#include <set>

namespace threadvitals::live {

/// Seconds on the steady clock.
inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// What to add to `steady_seconds` to get each of a CPU's clocks.
struct ClockOffsets {
  double task = 0;
  double load = 0;
};

/// For each of these CPUs that can be reached.
///
/// The scheduler dates a thread's last run by the task clock of its CPU. Those clocks leave out interrupts
/// and stolen time, so they differ by seconds, and each can be read only by running on its CPU. A thread is
/// started for that, and visits only the CPUs that the caller may use. `in_host` is as for
/// `may_try_system_call`.
std::map<int, ClockOffsets> task_clock_offsets(std::set<int> cpus, bool in_host);

}  // namespace threadvitals::live
