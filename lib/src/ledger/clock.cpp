#include "ledger/clock.hpp"

#include <fstream>
#include <string>

namespace threadvitals::ledger {
namespace {

struct ClockPair {
  std::uint64_t ticks = 0;
  std::uint64_t nanoseconds = 0;
};

/// Reads both clocks several times, and keeps the quickest pair, since any one try may be interrupted.
[[maybe_unused]] ClockPair read_both(const Clock& counter) {
  ClockPair best;
  std::uint64_t best_width = none;
  for (int attempt = 0; attempt < 16; ++attempt) {
    const std::uint64_t before = counter.now();
    const std::uint64_t nanoseconds = nanoseconds_on(CLOCK_MONOTONIC);
    const std::uint64_t width = counter.now() - before;
    if (width < best_width) {
      best_width = width;
      best = {before + width / 2, nanoseconds};
    }
  }
  return best;
}

}  // namespace

Clock Clock::calibrated() {
#if defined(__x86_64__)
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  if (source == "tsc") {
    const Clock counter{ClockKind::tsc};
    const ClockPair first = read_both(counter);
    ClockPair last = first;
    // Each pair is good to some 30 ns, so this span gives the rate to a few parts in 10,000. The count
    // of rounds ends the loop where a test harness has frozen the clock.
    for (int round = 0; round < 10'000 && last.nanoseconds - first.nanoseconds < 300'000; ++round) {
      last = read_both(counter);
    }
    if (last.ticks > first.ticks && last.nanoseconds > first.nanoseconds) {
      const double rate = static_cast<double>(last.ticks - first.ticks) * 1e9 /
                          static_cast<double>(last.nanoseconds - first.nanoseconds);
      return {ClockKind::tsc, static_cast<std::uint64_t>(rate)};
    }
  }
#endif
  return {};
}

}  // namespace threadvitals::ledger
