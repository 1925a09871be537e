#pragma once

#include <cstdint>

#include "core/threading/backoff.hpp"
#include "ledger/clock.hpp"

namespace threadvitals::pool {

/// About what it costs to sleep and be woken.
inline constexpr double spin_seconds = 10e-6;

/// Polls for at most `spin_seconds`, once a microsecond. Polling faster would take the producer's cache line
/// away for every single task, while this rate finds a batch of them.
template <class Condition>
bool spin_until(const ledger::Clock& clock, Condition condition) {
  const std::uint64_t interval = clock.ticks(1e-6);
  std::uint64_t now = clock.now();
  for (const std::uint64_t end = now + clock.ticks(spin_seconds); now < end;) {
    // The difference is unsigned so that a clock that steps back ends the pause.
    for (const std::uint64_t from = now; now - from < interval; now = clock.now()) relax_cpu();
    if (condition()) return true;
  }
  return false;
}

}  // namespace threadvitals::pool
