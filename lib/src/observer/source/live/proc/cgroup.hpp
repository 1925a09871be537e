#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace threadvitals::proc {

/// From a cgroup's `cpu.stat`.
struct Throttling {
  /// Quota periods in which it had something to run, and those in which the quota ran out.
  std::uint64_t periods = 0;
  std::uint64_t throttled_periods = 0;
};

/// Of the nearest cgroup around a process that has a CPU quota, v1 or v2; nothing if none can be seen.
/// `process` is its folder, "/proc/PID".
std::optional<Throttling> read_throttling(const std::string& process,
                                          const std::string& hierarchy = "/sys/fs/cgroup");

/// The share of the periods between two readings in which the quota ran out.
double throttled_share(const Throttling& before, const Throttling& after);

/// The `pids.max` of a cgroup around it that has no room for another thread, if there is one.
std::optional<std::uint64_t> reached_task_limit(const std::string& process,
                                                const std::string& hierarchy = "/sys/fs/cgroup");

/// Whether its cgroup is frozen, as `docker pause` and `systemctl freeze` do.
bool is_frozen(const std::string& process, const std::string& hierarchy = "/sys/fs/cgroup");

}  // namespace threadvitals::proc
