#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>

#include <threadvitals/pool_options.hpp>

#include "core/options/cgroup_quota.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::detail {

std::size_t usable_cpus() {
  static const std::size_t quota = [] {
    const ledger::Uncancellable uncancellable;
    return pool::cgroup_cpu_quota().value_or(unbounded);
  }();
  cpu_set_t allowed;
  const long cpus = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                          : ::sysconf(_SC_NPROCESSORS_ONLN);
  return std::min<std::size_t>(std::max(cpus, 1L), quota);
}

}  // namespace threadvitals::detail
