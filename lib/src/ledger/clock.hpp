#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "ledger/layout.hpp"

namespace threadvitals::ledger {

inline std::uint64_t nanoseconds_on(clockid_t clock) noexcept {
  timespec time;
  ::clock_gettime(clock, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<std::uint64_t>(time.tv_nsec);
}

/// Two CPUs' counters may differ by a few ticks, so time can seem to run backwards.
inline std::uint64_t ticks_between(std::uint64_t from, std::uint64_t to) noexcept {
  return std::max(from, to) - from;
}

/// The clock that a ledger's writer and its readers share.
struct Clock {
  ClockKind kind = ClockKind::monotonic;
  std::uint64_t ticks_per_second = 1'000'000'000;

  /// The time-stamp counter where the kernel itself trusts it, else CLOCK_MONOTONIC. Takes about 0.3 ms.
  static Clock calibrated();

  [[gnu::always_inline]] std::uint64_t now() const noexcept {
#if defined(__x86_64__)
    if (kind == ClockKind::tsc) [[likely]]
      return __builtin_ia32_rdtsc();
#endif
    return nanoseconds_on(CLOCK_MONOTONIC);
  }

  double seconds(double ticks) const noexcept { return ticks / static_cast<double>(ticks_per_second); }
  double seconds_between(std::uint64_t from, std::uint64_t to) const noexcept {
    return seconds(static_cast<double>(ticks_between(from, to)));
  }
  std::uint64_t ticks(double seconds) const noexcept {
    return static_cast<std::uint64_t>(seconds * static_cast<double>(ticks_per_second));
  }
};

}  // namespace threadvitals::ledger
