#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace threadvitals::pool {

/// The CPUs that this process's cgroup and its ancestors allow, rounded up, under cgroup version 1 or 2.
/// Returns nothing if there is no quota. `root` is put before every path, for tests.
std::optional<std::size_t> cgroup_cpu_quota(const std::string& root = {});

}  // namespace threadvitals::pool
