// The times that a probe records, against times that the tests take from the ledger's own clock.
#include <cstdint>
#include <numeric>
#include <thread>

#include "core/observed.hpp"
#include "core/pools.hpp"

namespace {

/// Computes for that long, and returns the ticks that it took.
std::uint64_t compute_for(const tv::ledger::Clock& clock, double seconds) {
  const std::uint64_t start = clock.now();
  std::uint64_t now = start;
  while (clock.seconds_between(start, now) < seconds) now = clock.now();
  return now - start;
}

}  // namespace

TEST_CASE("busy time is exact for a long task, a stream of tiny ones and a pause, repeated") {
  constexpr int rounds = 30;
  constexpr int tiny_tasks = 5000;
  tv::PoolProbe probe({.name = "mixed"});
  const tv::ledger::Clock clock = own_ledger().clock();
  for (int round = 1; round <= rounds; ++round) {
    // The probe's time for a task lies between the time inside the task and the time around it.
    std::uint64_t inside = 0;
    const double busy_before = observed("mixed").busy_ticks;
    const std::uint64_t start = clock.now();
    probe.wrap([&] { inside += compute_for(clock, 1e-3); })();
    for (int i = 0; i < tiny_tasks; ++i) {
      const auto running = probe.task();
      const std::uint64_t first = clock.now();
      inside += clock.now() - first;
    }
    const std::uint64_t around = clock.now() - start;
    std::this_thread::sleep_for(2500us);

    const tv::ledger::PoolReading pool = observed("mixed");
    REQUIRE(pool.busy_ticks - busy_before >= static_cast<double>(inside));
    REQUIRE(pool.busy_ticks - busy_before <= static_cast<double>(around));
    REQUIRE(pool.run.sum_ticks == pool.busy_ticks);
    REQUIRE(std::reduce(pool.run.counts.begin(), pool.run.counts.end()) == round * (tiny_tasks + 1));
  }
}
