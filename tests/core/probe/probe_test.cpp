#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "core/observed.hpp"
#include "core/pools.hpp"
#include "support/forked.hpp"

TEST_CASE("a wrapped task is queued, then active, then completed") {
  tv::PoolProbe probe({.name = "own", .max_threads = 4});
  const auto task = probe.wrap("add", [&](int a, std::unique_ptr<int> b) {
    CHECK(probe.stats().queued == 0);
    CHECK(probe.stats().active == 1);
    return a + *b;
  });
  CHECK(probe.stats().queued == 1);
  CHECK(probe.stats().threads == 0);
  CHECK(task(1, std::make_unique<int>(2)) == 3);
  const tv::PoolStats stats = probe.stats();
  CHECK(stats.submitted == 1);
  CHECK(stats.completed == 1);
  CHECK(stats.active == 0);
  CHECK(stats.threads == 1);
  CHECK(stats.max_threads == 4);
}

TEST_CASE("a wrapper's type does not depend on its label, and it can be assigned") {
  tv::PoolProbe probe;
  void (*const job)() = [] {};
  auto task = probe.wrap(job);
  task = probe.wrap(std::string(100, 'l'), job);
  CHECK(probe.stats().dropped == 1);
  task();
  CHECK(probe.stats().completed == 1);
}

TEST_CASE("copies share one place in the queue, and a further call is a new task") {
  tv::PoolProbe probe;
  const std::function<void()> first = probe.wrap(std::string(100, 'l'), [] {});
  const std::vector<std::function<void()>> copies(3, first);
  CHECK(probe.stats().queued == 1);
  copies[1]();
  CHECK(probe.stats().queued == 0);
  first();
  CHECK(probe.stats().submitted == 2);
  CHECK(probe.stats().completed == 2);
}

TEST_CASE("a task that is never called is dropped once, and one that throws has failed") {
  tv::PoolProbe probe;
  {
    const std::vector<std::function<void()>> copies(3, probe.wrap([] {}));
  }
  CHECK_THROWS_AS(probe.wrap([] { throw std::range_error("r"); })(), std::range_error);
  const tv::PoolStats stats = probe.stats();
  CHECK(stats.dropped == 1);
  CHECK(stats.failed == 1);
  CHECK(stats.submitted == 2);
  CHECK(stats.queued == 0);
  CHECK(stats.worker_deaths == 0);
}

TEST_CASE("a nested call is no second active worker") {
  tv::PoolProbe probe;
  probe.wrap([&] {
    const auto guard = probe.task("inner");
    probe.wrap([&] { CHECK(probe.stats().active == 1); })();
  })();
  CHECK(probe.stats().completed == 3);
  CHECK(probe.stats().active == 0);
}

TEST_CASE("wrappers and guards may outlive the probe") {
  std::optional<tv::PoolProbe> probe(std::in_place);
  const auto worker = probe->worker();
  const auto running = probe->task();
  const auto called = probe->wrap([] { return 8; });
  const auto never_called = probe->wrap([] {});
  probe.reset();
  const tv::PoolProbe next;
  CHECK(called() == 8);
  CHECK(next.stats().submitted == 0);
}

TEST_CASE("a task guard may end on another thread, and out of order") {
  tv::PoolProbe probe;
  auto first = probe.task("first");
  auto second = probe.task("second");
  std::thread([moved = std::move(first)] {}).join();
  CHECK(probe.stats().active == 1);
  second.fail();
  second = {};
  CHECK(probe.stats().active == 0);
  CHECK(probe.stats().completed == 2);
  CHECK(probe.stats().failed == 1);
}

TEST_CASE("a thread that ends between tasks has retired") {
  tv::PoolProbe probe;
  std::thread(probe.wrap([] {})).join();
  std::thread([&] {
    const auto worker = probe.worker();
    CHECK(probe.stats().threads == 1);
  }).join();
  CHECK(probe.stats().threads == 0);
  CHECK(probe.stats().largest == 1);
  CHECK(probe.stats().worker_deaths == 0);
}

TEST_CASE("a probed worker's death is counted with its cause, and the next thread replaces it") {
  std::function<void(tv::PoolProbe&)> die;
  std::string cause;
  SUBCASE("an exception through the worker guard") {
    cause = "in task \"fatal\", of std::range_error: too far";
    die = [](tv::PoolProbe& probe) {
      try {
        const auto worker = probe.worker();
        probe.wrap("fatal", [] { throw std::range_error("too far"); })();
      } catch (const std::range_error&) {
      }
    };
  }
  SUBCASE("pthread_exit") {
    cause = "in task \"fatal\": its thread exited or was cancelled";
    die = [](tv::PoolProbe& probe) { probe.wrap("fatal", [] { ::pthread_exit(nullptr); })(); };
  }
  SUBCASE("a raw exit") {
    if (tv::test::skipped_under_sanitizer()) return;
    cause = "in task \"fatal\": its thread vanished";
    die = [](tv::PoolProbe& probe) { probe.wrap("fatal", [] { ::syscall(SYS_exit, 0); })(); };
  }
  const tv::test::Outcome outcome = tv::test::forked([&] {
    tv::PoolProbe probe;
    std::thread(die, std::ref(probe)).join();
    if (!eventually([&] { return probe.stats().worker_deaths == 1; })) return 1;
    const tv::PoolStats dead = probe.stats();
    if (dead.threads != 0 || dead.active != 0 || dead.completed != 1 || dead.failed != 1) return 2;
    const auto worker = probe.worker();
    return dead.worker_replacements == 0 && probe.stats().worker_replacements == 1 ? 0 : 3;
  });
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.err, cause);
}

TEST_CASE("a host reports what the probe cannot see") {
  tv::PoolProbe probe;
  probe.set_queued(12);
  probe.set_max_threads(3);
  probe.rejected();
  CHECK(probe.stats().queued == 12);
  CHECK(probe.stats().max_threads == 3);
  CHECK(probe.stats().rejected == 1);
}

TEST_CASE("a size that the host reports replaces the count of threads") {
  tv::PoolProbe probe;
  probe.set_threads(6);
  std::thread(probe.wrap([&] { CHECK(probe.stats().threads == 6); })).join();
  CHECK(probe.stats().threads == 6);
  probe.set_threads(2);
  CHECK(probe.stats().threads == 2);
  CHECK(probe.stats().largest == 6);
}

TEST_CASE("a death that the host reports is counted, logged and replaced") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    tv::PoolProbe probe({.name = "told"});
    probe.set_threads(1);
    probe.worker_died({});
    try {
      throw std::range_error("too far");
    } catch (const std::range_error&) {
      probe.worker_died("fatal");
    }
    probe.set_threads(2);
    return probe.stats().worker_deaths == 2 && probe.stats().worker_replacements == 1 ? 0 : 1;
  });
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.err, "a worker of pool told died between tasks");
  CHECK_HAS(outcome.err, "a worker of pool told died in task \"fatal\", of std::range_error: too far");
}

TEST_CASE("threads that take turns in a pool do not count past its maximum, but busy ones do") {
  tv::PoolProbe probe({.max_threads = 4});
  Gate idle;
  Gate busy;
  std::vector<std::jthread> threads;
  std::size_t expected = 4;
  SUBCASE("in turn") {
    for (std::size_t i = 1; i <= 8; ++i) {
      threads.emplace_back([&] {
        probe.wrap([] {})();
        idle.pass();
      });
      idle.await(i);
    }
  }
  SUBCASE("at once") {
    for (std::size_t i = 1; i <= 8; ++i) {
      threads.emplace_back(probe.wrap(busy.task()));
      busy.await(i);
    }
    expected = 8;
  }
  CHECK(probe.stats().threads == expected);
  idle.open();
  busy.open();
  threads.clear();
  CHECK(probe.stats().largest == expected);
  CHECK(probe.stats().threads == 0);
}

TEST_CASE("a wrapped task that the pool refuses is only rejected") {
  tv::PoolProbe probe({.name = "refusing"});
  const auto reader = own_ledger();
  std::uint64_t shown = 0;
  const auto scrape = [&] {
    const std::uint64_t submitted = reader.pools().back().counts.submitted;
    CHECK(submitted >= std::exchange(shown, submitted));
  };
  std::size_t accepted = 0;
  SUBCASE("it is destroyed first, as when the pool throws") {
    static_cast<void>(probe.wrap([] {}));
    scrape();
    probe.rejected();
  }
  SUBCASE("it is destroyed afterwards") {
    const std::function<void()> task = probe.wrap([] {});
    scrape();
    probe.rejected();
  }
  SUBCASE("it is offered again, and runs") {
    const auto task = probe.wrap([] {});
    probe.rejected();
    task();
    accepted = 1;
  }
  scrape();
  const tv::PoolStats stats = probe.stats();
  CHECK(stats.rejected == 1);
  CHECK(stats.submitted == accepted);
  CHECK(stats.dropped + stats.queued == 0);
  static_cast<void>(probe.wrap([] {}));
  CHECK(probe.stats().dropped == 1);
}

TEST_CASE("a probe's counts are exact under load") {
  tv::PoolProbe probe;
  tv::ThreadPool pool(with(tv::Rejection::block, tv::PoolOptions::fixed("host", 4, 64)));
  {
    std::vector<std::jthread> producers(4);
    for (std::jthread& producer : producers) {
      producer = std::jthread([&] {
        for (int i = 0; i < 5000; ++i) {
          pool.execute(probe.wrap("work", [] {}));
          if (i % 100 == 0) static_cast<void>(probe.wrap([] {}));
          if (i % 500 == 0) CHECK(probe.stats().active <= 4);
        }
      });
    }
  }
  drained(pool);
  const tv::PoolStats stats = probe.stats();
  CHECK(stats.completed == 20'000);
  CHECK(stats.dropped == 200);
  CHECK(stats.submitted == 20'200);
  CHECK(stats.queued + stats.active == 0);
  CHECK(eventually([&] { return probe.stats().threads == 0; }));
}
