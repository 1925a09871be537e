// Random submits, resizes, failures and shutdowns from many threads.
// THREADVITALS_STRESS_SEEDS=N runs more scenarios.
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "core/pools.hpp"

namespace {

/// What became of every task of one scenario.
struct Tally {
  std::atomic<std::uint64_t> offered{0};
  std::atomic<std::uint64_t> on_worker{0};
  std::atomic<std::uint64_t> on_caller{0};
  std::atomic<std::uint64_t> failed{0};
  std::atomic<std::uint64_t> deaths{0};
  std::atomic<std::uint64_t> twice{0};
  std::atomic<std::uint64_t> unrun{0};
  std::atomic<std::uint64_t> refused{0};
  std::atomic<std::uint64_t> handed_back{0};
};

thread_local bool is_stress_caller = false;

/// Goes with its task, and tells the tally how often that ran.
struct Receipt {
  explicit Receipt(Tally& into) : tally(into) { ++tally.offered; }
  ~Receipt() {
    if (runs == 0) ++tally.unrun;
    if (runs > 1) ++tally.twice;
  }
  Tally& tally;
  int runs = 0;
};

auto random_task(Tally& tally, std::uint64_t fate, bool has_future) {
  return [receipt = std::make_unique<Receipt>(tally), &tally, fate, has_future] {
    ++receipt->runs;
    ++(is_stress_caller ? tally.on_caller : tally.on_worker);
    if (fate % 8 == 7) std::this_thread::yield();
    if (is_stress_caller || fate > 2) return;
    ++tally.failed;
    if (fate == 0 || !has_future) ++tally.deaths;
    if (fate == 0) ::pthread_exit(nullptr);
    throw std::runtime_error("injected");
  };
}

tv::PoolOptions random_options(std::mt19937& random) {
  tv::PoolOptions options = quiet({.name = "stress"});
  options.max_threads = 1 + random() % 6;
  options.core_threads = random() % (options.max_threads + 1);
  options.queue_capacity = std::array<std::size_t, 5>{0, 1, 7, 200, tv::unbounded}.at(random() % 5);
  options.keep_alive = std::array<std::chrono::nanoseconds, 3>{1ns, 100us, 1h}.at(random() % 3);
  options.allow_core_timeout = random() % 2 == 0;
  options.growth = static_cast<tv::Growth>(random() % 2);
  options.rejection = static_cast<tv::Rejection>(random() % 5);
  return options;
}

void act_at_random(tv::ThreadPool& pool, Tally& tally, std::mt19937 random, bool may_shut_down) {
  is_stress_caller = true;
  for (int step = 0; step < 300; ++step) try {
      const auto action = random() % 1000;
      if (action < 500) {
        pool.execute(random_task(tally, random() % 100, false));
      } else if (action < 800) {
        if (!pool.try_execute("tried", random_task(tally, random() % 100, false))) ++tally.refused;
      } else if (action < 950) {
        // A lost wake-up or a stranded task would hang here.
        const auto ended = pool.submit(random_task(tally, random() % 100, true)).wait_for(2min);
        CHECK(ended == std::future_status::ready);
      } else if (action < 975) {
        const std::size_t max = 1 + random() % 6;
        pool.resize(random() % (max + 1), max);
      } else if (action < 980) {
        pool.prestart_core_threads();
      } else if (action < 998 || !may_shut_down) {
        const tv::PoolStats stats = pool.stats();
        CHECK(stats.submitted == stats.completed + stats.dropped + stats.active + stats.queued);
        CHECK(stats.active <= stats.threads);
        CHECK(stats.largest <= 6);
      } else if (action == 998) {
        pool.shutdown();
      } else {
        tally.handed_back += pool.shutdown_now().size();
      }
    } catch (const tv::Rejected&) {
      ++tally.refused;
    }
}

}  // namespace

TEST_CASE("each accepted task runs exactly once or is handed back, and the counters add up") {
  const char* wanted = std::getenv("THREADVITALS_STRESS_SEEDS");
  const int seeds = wanted != nullptr ? std::stoi(wanted) : 150;
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const tv::PoolOptions options = random_options(random);
    Tally tally;
    tv::ThreadPool pool(options);
    {
      std::vector<std::jthread> callers(1 + random() % 5);
      for (std::jthread& caller : callers) {
        caller = std::jthread(act_at_random, std::ref(pool), std::ref(tally), std::mt19937(random()),
                              seed % 2 == 0);
      }
    }
    const tv::PoolStats stats = drained(pool);
    REQUIRE(tally.twice == 0);
    REQUIRE(tally.offered == tally.on_worker + tally.on_caller + tally.unrun);
    REQUIRE(stats.completed == tally.on_worker);
    REQUIRE(stats.submitted == stats.completed + stats.dropped);
    REQUIRE(stats.failed == tally.failed);
    REQUIRE(stats.worker_deaths == tally.deaths);
    REQUIRE(stats.worker_replacements <= stats.worker_deaths);
    REQUIRE(stats.threads + stats.active + stats.queued == 0);
    if (options.rejection != tv::Rejection::discard_oldest) {
      REQUIRE(stats.dropped == tally.handed_back);
      REQUIRE(stats.submitted + stats.rejected == tally.offered);
    }
    if (options.rejection == tv::Rejection::abort || options.rejection == tv::Rejection::block) {
      REQUIRE(stats.rejected == tally.refused);
    }
  }
}
