#pragma once

#include <algorithm>
#include <chrono>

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

}  // namespace threadvitals::pool
