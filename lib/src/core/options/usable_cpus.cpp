#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <locale>
#include <string>

#include <threadvitals/pool_options.hpp>

#include "ledger/uncancellable.hpp"

namespace threadvitals::detail {
namespace {

std::ifstream kernel_file(const std::string& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  return file;
}

/// No limit is "max" in version 2, which reads as 0, and -1 in version 1.
std::size_t cpus_in(std::int64_t quota, std::int64_t period) {
  return quota > 0 && period > 0 ? (quota + period - 1) / period : unbounded;
}

std::size_t cgroup_cpus() {
  const ledger::Uncancellable uncancellable;
  const std::string root = "/sys/fs/cgroup";
  std::int64_t quota = 0;
  std::int64_t period = 0;
  kernel_file(root + "/cpu/cpu.cfs_quota_us") >> quota;
  kernel_file(root + "/cpu/cpu.cfs_period_us") >> period;
  std::size_t cpus = cpus_in(quota, period);

  std::string group;
  std::ifstream groups = kernel_file("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  // Every ancestor's limit applies too.
  for (;; group.resize(group.rfind('/'))) {
    quota = 0;
    kernel_file(root + group + "/cpu.max") >> quota >> period;
    cpus = std::min(cpus, cpus_in(quota, period));
    if (group.empty()) return cpus;
  }
}

}  // namespace

std::size_t usable_cpus() {
  static const std::size_t quota = cgroup_cpus();
  cpu_set_t allowed;
  const long cpus = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                          : ::sysconf(_SC_NPROCESSORS_ONLN);
  return std::min<std::size_t>(std::max(cpus, 1L), quota);
}

}  // namespace threadvitals::detail
