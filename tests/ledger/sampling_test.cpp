// What is read of a real probe that samples a stream of tiny tasks.
#include <atomic>
#include <thread>
#include <type_traits>

#include "core/pools.hpp"
#include "observer/snapshot/pools/own_source.hpp"

namespace {

using std::chrono::steady_clock;

tv::model::Pool only_pool() { return own_source()->read().pools.at(0); }

bool is_sampled(const tv::PoolProbe::TaskGuard& guard) {
  static_assert(std::is_standard_layout_v<tv::PoolProbe::TaskGuard>);
  // Its first member.
  return reinterpret_cast<const tv::detail::RunningTask&>(guard).start.rush != 0;
}

/// Runs tiny tasks until one is sampled, and returns how many.
std::uint64_t stream_until_sampled(tv::PoolProbe& probe) {
  constexpr std::uint64_t limit = 50'000'000;
  std::uint64_t tasks = 1;
  while (!is_sampled(probe.task()) && tasks < limit) ++tasks;
  CHECK(tasks < limit);
  return tasks;
}

}  // namespace

TEST_CASE("amid a stream, counts stay exact, and a task that hangs and one that waits are seen") {
  tv::PoolProbe probe({.stuck_after = 30ms});
  Gate gate;
  std::uint64_t tiny_tasks = 0;
  std::jthread worker([&] {
    tiny_tasks = stream_until_sampled(probe);
    for (int i = 0; i < 10'000; ++i) probe.wrap([] {})();
    const auto waiting = probe.wrap([] {});
    probe.wrap("hog", gate.task())();
    waiting();
  });
  gate.await(1);
  CHECK(eventually([] { return only_pool().stuck_tasks == 1; }));
  const tv::model::Pool hung = only_pool();
  gate.open();
  worker.join();
  CHECK(hung.completed == tiny_tasks + 10'000);
  CHECK(hung.queued == 1);
  CHECK(hung.oldest_queued_seconds >= 0.02);
  CHECK(hung.workers.at(0).task.value().label == "hog");

  const tv::model::Pool rest = only_pool();
  constexpr int past_25_ms = 11;
  CHECK(observations(rest.wait) == 10'002);
  CHECK(observations(rest.run) == tiny_tasks + 10'002);
  CHECK(observations(rest.run, past_25_ms) >= 1);
  CHECK(observations(rest.wait, past_25_ms) >= 1);
  CHECK(rest.busy_seconds >= 0.03);
}

TEST_CASE("a task that begins long after a stream is timed again, and is no older than it is") {
  tv::PoolProbe probe;
  stream_until_sampled(probe);
  REQUIRE(eventually([end = steady_clock::now() + 100ms] { return steady_clock::now() > end; }));
  const auto before = steady_clock::now();
  const auto running = probe.task();
  CHECK_FALSE(is_sampled(running));
  const double age = only_pool().oldest_running_seconds;
  // The margin is for the two clocks' rates.
  CHECK(age <= 1.1 * std::chrono::duration<double>(steady_clock::now() - before).count());
}

TEST_CASE("the few tasks that are timed stand for the busy time of all") {
  tv::PoolProbe probe;
  stream_until_sampled(probe);
  for (int i = 0; i < 200'000; ++i) {
    const auto running = probe.task();
    const auto end = steady_clock::now() + 500ns;
    while (steady_clock::now() < end) {
    }
  }
  // Each takes at least that long. The margin is ten standard deviations of the number picked.
  CHECK(only_pool().busy_seconds >= 0.8 * 200'000 * 500e-9);
  CHECK(only_pool().run.sum_seconds >= 0.8 * 200'000 * 500e-9);
}

TEST_CASE("tasks that overlap are not sampled") {
  tv::PoolProbe probe;
  stream_until_sampled(probe);
  auto running = probe.task();
  for (int i = 0; i < 2; ++i) running = probe.task();
  int sampled = 0;
  for (int i = 0; i < 20'000; ++i) {
    running = probe.task();
    sampled += is_sampled(running) ? 1 : 0;
  }
  CHECK(sampled == 0);
}

TEST_CASE("a task that ends on another thread ends the sampling") {
  tv::PoolProbe probe;
  tv::PoolProbe::TaskGuard handed;
  std::atomic<bool> full{false};
  // Both spin: a wake-up could be pause enough to end the sampling by itself.
  const std::jthread taker([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!full) continue;
      handed = {};
      full = false;
    }
  });
  for (int round = 0; round < 20; ++round) {
    stream_until_sampled(probe);
    handed = probe.task();
    full = true;
    while (full) {
    }
    CHECK_FALSE(is_sampled(probe.task()));
  }
}
