#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "ledger/clock.hpp"
#include "ledger/layout.hpp"

namespace threadvitals::ledger {

/// Finds a duration's bucket in a histogram, in about the same time for a long one as for a short one.
class Buckets {
 public:
  Buckets() = default;
  explicit Buckets(const Clock& clock) {
    for (std::size_t i = 0; i < bucket_bounds.size(); ++i) bounds_[i] = clock.ticks(bucket_bounds[i]);
    bounds_.back() = UINT64_MAX;
    for (std::size_t bit = 0; bit < first_.size(); ++bit) {
      const std::uint64_t power = std::uint64_t{1} << bit;
      first_[bit] = static_cast<std::uint8_t>(std::lower_bound(bounds_.begin(), bounds_.end(), power) -
                                              bounds_.begin());
    }
  }

  [[gnu::always_inline]] std::size_t of(std::uint64_t ticks) const noexcept {
    if (ticks <= bounds_[0]) return 0;
    std::size_t bucket = first_[63 - std::countl_zero(ticks)];
    while (ticks > bounds_[bucket]) ++bucket;
    return bucket;
  }

 private:
  std::array<std::uint64_t, bucket_count> bounds_{};
  /// The bucket of each power of two.
  std::array<std::uint8_t, 64> first_{};
};

}  // namespace threadvitals::ledger
