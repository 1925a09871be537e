// The times that a probe records, against times that the tests take from the ledger's own clock.
#include <cstdint>
#include <numeric>
#include <thread>

#include <threadvitals/threadvitals.h>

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

tv::ledger::TaskReading shown_task(const char* pool) { return observed(pool).workers.at(0).task.value(); }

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

TEST_CASE("an outer task can be stuck once a long-lived one inside it has ended, by its own time alone") {
  tv::PoolProbe probe({.name = "nested"});
  const tv::ledger::Clock clock = own_ledger().clock();
  const std::uint64_t start = clock.now();
  auto outer = probe.task("outer");
  const std::uint64_t own = compute_for(clock, 1e-3);
  std::uint64_t exempt = 0;
  {
    auto inner = probe.task("inner");
    inner.long_lived();
    inner.long_lived();
    exempt = compute_for(clock, 20e-3);
    CHECK(shown_task("nested").exempt);
  }
  const tv::ledger::TaskReading task = shown_task("nested");
  CHECK(task.ticks <= clock.now() - start - exempt);
  CHECK(task.ticks >= own);
  CHECK(task.label == "outer");
  CHECK_FALSE(task.exempt);

  outer = {};
  const double busy = observed("nested").busy_ticks;
  CHECK(busy >= static_cast<double>(own + exempt));
  CHECK(busy <= static_cast<double>(clock.now() - start));
}

TEST_CASE("a task inside a long-lived one can be stuck, by its own time alone") {
  tv::PoolProbe probe({.name = "loop"});
  const tv::ledger::Clock clock = own_ledger().clock();
  auto loop = probe.task("loop");
  loop.long_lived();
  compute_for(clock, 20e-3);
  const std::uint64_t start = clock.now();
  probe.wrap([&] {
    const tv::ledger::TaskReading task = shown_task("loop");
    CHECK_FALSE(task.exempt);
    CHECK(task.ticks <= clock.now() - start);
  })();
  CHECK(shown_task("loop").exempt);
  loop = {};
  const auto next = probe.task();
  CHECK_FALSE(shown_task("loop").exempt);
}

TEST_CASE("of two tasks that overlap, the exemption stays with the long-lived one") {
  tv::PoolProbe probe({.name = "fibers"});
  auto first = probe.task();
  auto second = probe.task();
  for (const bool survivor_is_long_lived : {true, false}) {
    (survivor_is_long_lived ? second : first).long_lived();
    first = {};
    CHECK(shown_task("fibers").exempt == survivor_is_long_lived);
    second = {};
    first = probe.task();
    second = probe.task();
  }
}

TEST_CASE("in C too, the exemption ends with its task") {
  threadvitals_probe* probe = threadvitals_probe_create(nullptr);
  threadvitals_task outer;
  threadvitals_task inner;
  threadvitals_task_begin(&outer, probe, nullptr, "outer");
  threadvitals_task_begin(&inner, probe, nullptr, "inner");
  threadvitals_task_long_lived(&inner);
  CHECK(shown_task("pool").exempt);
  threadvitals_task_end(&inner);
  CHECK_FALSE(shown_task("pool").exempt);
  threadvitals_task_end(&outer);
  threadvitals_probe_destroy(probe);
}
