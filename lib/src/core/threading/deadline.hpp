#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "ledger/clock.hpp"

namespace threadvitals::pool {

/// Takes `hours::max()` and the like as a century, rather than overflowing.
inline std::chrono::nanoseconds bounded_wait(std::chrono::duration<double> wait) {
  const std::chrono::duration<double> century = std::chrono::hours(24 * 365 * 100);
  const auto bounded = wait > wait.zero() ? std::min(wait, century) : wait.zero();
  return std::chrono::ceil<std::chrono::nanoseconds>(bounded);
}

inline std::chrono::steady_clock::time_point deadline_after(std::chrono::duration<double> wait) {
  return std::chrono::steady_clock::now() + bounded_wait(wait);
}

/// When that clock will show the deadline. 0 and `ledger::none` are never.
inline std::chrono::steady_clock::time_point instant_of(std::uint64_t deadline, const ledger::Clock& clock) {
  if (deadline == 0 || deadline == ledger::none) return std::chrono::steady_clock::time_point::max();
  return deadline_after(std::chrono::duration<double>(clock.seconds_between(clock.now(), deadline)));
}

}  // namespace threadvitals::pool
