// Reads the pools of the test's own process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>

#include <threadvitals/detail/observation.hpp>

#include "observer/snapshot/pools/pool_source.hpp"

inline auto own_source() {
  return threadvitals::snapshot::PoolSource::of_memory(threadvitals::detail::ledger_memory());
}

inline std::uint64_t observations(const threadvitals::model::DurationHistogram& histogram,
                                  std::ptrdiff_t from_bucket = 0) {
  return std::accumulate(histogram.counts.begin() + from_bucket, histogram.counts.end(), std::uint64_t{0});
}
