#pragma once

#include <doctest/doctest.h>

#include <threadvitals/pool_stats.hpp>

#include "support/eventually.hpp"

namespace threadvitals::test {

/// The stats once nothing is queued or running. A pool that we do not own may tell its caller that a task is
/// done a moment before the task is counted.
template <class Pool>
PoolStats at_rest(const Pool& pool) {
  PoolStats stats;
  REQUIRE(eventually([&] {
    stats = pool.stats();
    return stats.active == 0 && stats.queued == 0 && stats.submitted == stats.completed + stats.dropped;
  }));
  return stats;
}

}  // namespace threadvitals::test
