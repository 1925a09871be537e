#pragma once

#include <threadvitals/pool_stats.hpp>

#include "ledger/reading.hpp"

namespace threadvitals::pool {

inline PoolStats stats_of(const ledger::Counts& counts) {
  return {.state = static_cast<PoolState>(counts.state),
          .threads = counts.threads,
          .active = counts.active,
          .largest = counts.largest,
          .core_threads = counts.core_threads,
          .max_threads = counts.max_threads,
          .queued = counts.queued,
          .submitted = counts.submitted,
          .completed = counts.completed,
          .failed = counts.failed,
          .dropped = counts.dropped,
          .rejected = counts.rejected[0] + counts.rejected[1] + counts.rejected[2],
          .worker_deaths = counts.deaths[0] + counts.deaths[1] + counts.deaths[2],
          .worker_replacements = counts.replacements,
          .expired = counts.expired};
}

}  // namespace threadvitals::pool
