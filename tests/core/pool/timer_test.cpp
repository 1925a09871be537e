// Delayed tasks, periodic jobs, and the thread that times them.
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include <threadvitals/task_context.hpp>

#include "core/faults.hpp"
#include "core/pools.hpp"
#include "support/forked.hpp"

namespace {

bool timer_threads_become(int expected) {
  return eventually([&] {
    int count = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
      count += tv::test::whole_file(task.path() / "comm") == "tv-timer\n" ? 1 : 0;
    return count == expected;
  });
}

}  // namespace

TEST_CASE("a delayed task never starts early, and is no backlog meanwhile") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("delays", 1, 0));
  pool.execute({.delay = std::chrono::hours::max()}, [] {});
  CHECK(pool.stats().submitted == 0);
  const auto before = std::chrono::steady_clock::now();
  CHECK(pool.submit({.delay = 20ms}, [] { return std::chrono::steady_clock::now(); }).get() >= before + 20ms);
  CHECK(pool.stats().submitted == 1);
}

TEST_CASE("a task that is due joins even a full queue, with its priority") {
  Gate gate;
  std::string order;
  tv::ThreadPool pool(with(tv::Rejection::caller_runs, tv::PoolOptions::fixed("full", 1, 1)));
  pool.execute(gate.task());
  pool.execute([&] { order += 'n'; });
  pool.execute({.priority = tv::Priority::high, .delay = 1ms}, [&] { order += 'h'; });
  CHECK(eventually([&] { return pool.stats().queued == 2; }));
  gate.open();
  CHECK(drained(pool).rejected == 0);
  CHECK(order == "hn");
}

TEST_CASE("a delayed task ends at once with its stop token, or with its pool") {
  std::optional<tv::ThreadPool> pool(std::in_place);
  std::stop_source stop;
  auto stopped = pool->submit({.delay = 1h, .stop_token = stop.get_token()}, [] {});
  const std::shared_future<void> late = pool->submit({.label = "late", .delay = 1h}, [] {}).share();
  stop.request_stop();
  CHECK(has_expired(stopped));
  SUBCASE("shut down") {
    const tv::PoolStats stats = drained(*pool);
    CHECK(stats.submitted == 2);
    CHECK(stats.dropped == 2);
    CHECK(stats.expired == 1);
    CHECK_THROWS_AS(pool->execute({.delay = 1h}, [] {}), tv::Rejected);
    CHECK_THROWS_AS(static_cast<void>(pool->every(1h, [] {})), tv::Rejected);
  }
  SUBCASE("destroyed") { pool.reset(); }
  CHECK(message_of<tv::Rejected>([&] { late.get(); }) ==
        "Thread pool is shut down! Task \"late\" was not yet due");
}

TEST_CASE("a delayed task that is stale when due ends, though its pool has no thread") {
  tv::ThreadPool pool({.core_threads = 0, .max_threads = 1});
  std::stop_source stop;
  auto future = pool.submit(tv::TaskOptions{.delay = 1h, .stop_token = stop.get_token()}, [] {});
  stop.request_stop();
  REQUIRE(future.wait_for(1min) == std::future_status::ready);
  CHECK_THROWS_AS(future.get(), tv::Expired);
  CHECK(pool.wait_idle(1min));
}

TEST_CASE("shutdown and wait_idle see a task that is due, however late the timer is") {
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> ran{0};
    tv::ThreadPool pool;
    pool.execute({.delay = 1ns}, [&] { ++ran; });
    REQUIRE(pool.wait_idle(2min));
    CHECK(ran == 1);
    pool.execute({.delay = 1ns}, [&] { ++ran; });
    drained(pool);
    CHECK(ran == 2);
  }
}

TEST_CASE("one timer thread serves every pool, from the first need to the last") {
  REQUIRE(timer_threads_become(0));
  {
    tv::ThreadPool one;
    tv::ThreadPool other;
    one.submit({.priority = tv::Priority::low, .expires_after = 1h}, [] {}).get();
    CHECK(timer_threads_become(0));
    one.execute({.delay = 1h}, [] {});
    other.submit({.delay = 1ms}, [] {}).get();
    CHECK(timer_threads_become(1));
  }
  CHECK(timer_threads_become(0));
}

TEST_CASE("a worker that the timer starts does not inherit its blocked signals") {
  const auto blocks_signals = [] {
    sigset_t mask;
    ::pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    return ::sigismember(&mask, SIGUSR1) == 1;
  };
  CHECK_FALSE(tv::ThreadPool().submit({.delay = 1ms}, blocks_signals).get());
}

TEST_CASE("where no thread can be started, a delay is refused, or waits until one can") {
  REQUIRE(timer_threads_become(0));
  tv::ThreadPool pool(with(tv::Rejection::caller_runs, {}));
  tv::test::threads_refused = true;
  CHECK(tv::test::has(message_of<tv::Rejected>([&] { pool.execute({.delay = 1h}, [] {}); }), "cannot start"));
  tv::test::threads_refused = false;
  pool.execute({.delay = 1h}, [] {});
  tv::test::threads_refused = true;
  auto due = pool.submit({.delay = 1ms}, [] { return 7; });
  CHECK(eventually([&] { return pool.stats().queued == 1; }));
  tv::test::threads_refused = false;
  CHECK(due.get() == 7);
}

TEST_CASE("a periodic job's runs never overlap, and go on after one throws") {
  tv::PoolOptions options = tv::PoolOptions::fixed("periodic", 4, 10);
  std::atomic<int> reported{0};
  options.on_worker_death = [&](const tv::WorkerDeath& death) { reported += death.task == "sweep" ? 1 : 0; };
  std::atomic<int> decorated{0};
  options.decorate_task = [&](tv::Task task) {
    ++decorated;
    return task;
  };
  std::atomic<int> runs{0};
  std::atomic<int> inside{0};
  std::atomic<int> wrong{0};
  tv::ThreadPool pool(options);
  std::optional<tv::TaskContext> context("job=sweep");
  tv::Periodic job = pool.every(10us, {.label = "sweep"}, [&] {
    if (++inside > 1 || tv::TaskContext::current() != "job=sweep") ++wrong;
    std::this_thread::sleep_for(200us);
    --inside;
    if (++runs == 2) throw std::runtime_error("once");
  });
  context.reset();
  CHECK(eventually([&] { return runs >= 20; }));
  job.cancel();
  const int at_cancel = runs;
  CHECK(drained(pool).failed == 1);
  CHECK(runs == at_cancel);
  CHECK(decorated >= runs);
  CHECK(wrong == 0);
  CHECK(reported == 1);
}

TEST_CASE("a periodic job has one run queued at most, and goes on after that is dropped") {
  Gate gate;
  std::atomic<int> runs{0};
  tv::ThreadPool pool(with(tv::Rejection::discard_oldest, tv::PoolOptions::fixed("busy", 1, 1)));
  pool.execute(gate.task());
  const tv::Periodic job = pool.every(10us, [&] { ++runs; });
  CHECK(eventually([&] { return pool.stats().queued == 1; }));
  std::this_thread::sleep_for(5ms);
  CHECK(pool.stats().queued == 1);
  pool.execute([] {});
  CHECK(pool.stats().dropped >= 1);
  gate.open();
  CHECK(eventually([&] { return runs >= 3; }));
}

TEST_CASE("the end of a periodic job") {
  std::optional<tv::ThreadPool> pool(std::in_place);
  auto captured = std::make_shared<int>();
  const std::weak_ptr<int> watch = captured;
  tv::Periodic job;
  SUBCASE("stops a run, and waits for it") {
    std::atomic<int> stage{0};
    job = pool->every(1h, {.delay = 1ms}, [&, kept = std::move(captured)](const std::stop_token& stop) {
      stage = 1;
      if (eventually([&] { return stop.stop_requested(); })) stage = 2;
    });
    REQUIRE(eventually([&] { return stage == 1; }));
    job = {};
    CHECK(stage == 2);
    CHECK(watch.expired());
  }
  SUBCASE("may come from its own run") {
    Gate assigned;
    job = pool->every(1ms, [&, kept = std::move(captured)] {
      assigned.pass();
      job.cancel();
    });
    assigned.open();
    CHECK(eventually([&] { return watch.expired(); }));
    CHECK(drained(*pool).completed == 1);
  }
  SUBCASE("comes with its stop token") {
    std::stop_source stop;
    job = pool->every(1ms, {.stop_token = stop.get_token()}, [&] { stop.request_stop(); });
    CHECK(eventually([&] { return stop.stop_requested(); }));
    std::this_thread::sleep_for(5ms);
    CHECK(drained(*pool).submitted == 1);
  }
  SUBCASE("between runs is no dropped task, and may follow the pool's") {
    job = pool->every(1h, [kept = std::move(captured)] {});
    pool->every(1h, [] {}).cancel();
    CHECK(pool->shutdown_now().empty());
    CHECK(pool->stats().submitted == 0);
    pool.reset();
    job.cancel();
    CHECK(watch.expired());
  }
}

TEST_CASE("a period must be positive") {
  CHECK(message_of<std::invalid_argument>([] { tv::ThreadPool().every(0s, [] {}).cancel(); }) ==
        "threadvitals: the period of every() must be more than 0");
}

TEST_CASE("a forked child has a timer of its own, and may exit with jobs running" *
          doctest::skip(threadvitals::test::sanitized)) {
  std::atomic<int> runs{0};
  std::stop_source stop;
  auto pool = std::make_unique<tv::ThreadPool>();
  tv::Periodic job = pool->every(1ms, [&] { ++runs; });
  pool->execute({.delay = 1h, .stop_token = stop.get_token()}, [] {});
  const auto in_child = [&]() -> int {
    if (message_of<tv::Rejected>([&] { pool->execute({.delay = 1ms}, [] {}); }).empty()) return 1;
    stop.request_stop();
    job.cancel();
    pool.reset();
    static tv::ThreadPool own;
    static const tv::Periodic own_job = own.every(10us, [] {});
    std::exit(own.submit({.delay = 1ms}, [] { return 5; }).get());
  };
  for (int round = 0; round < 10; ++round) CHECK(tv::test::forked(in_child).status == 5);
  const int before = runs;
  CHECK(eventually([&] { return runs > before; }));
}

TEST_CASE("of 100,000 delayed tasks for a queue of 10, those past the bound are refused") {
  for (const std::chrono::nanoseconds delay : {std::chrono::nanoseconds(1h), 1ns}) {
    Gate gate;
    tv::ThreadPool pool(tv::PoolOptions::fixed("flooded", 1, 10));
    pool.execute(gate.task());
    const tv::Periodic job = pool.every(1h, [] {});
    int accepted = 0;
    for (int i = 0; i < 100'000; ++i)
      accepted += pool.try_execute(tv::TaskOptions{.delay = delay}, [] {}) ? 1 : 0;
    CHECK(accepted == 10'010);
    CHECK(pool.stats().rejected == 89'990);
    CHECK_NOTHROW(static_cast<void>(pool.every(1h, [] {})));
    gate.open();
  }
}

TEST_CASE("a delayed task past the bound gets the rejection policy, and never runs early") {
  Gate gate;
  std::stop_source first;
  std::optional<tv::ThreadPool> pool;
  const auto fill = [&](tv::Rejection policy, std::size_t queue) {
    tv::PoolOptions options = with(policy, tv::PoolOptions::fixed("bounded", 1, queue));
    options.delayed_capacity = 1;
    pool.emplace(options).execute(tv::TaskOptions{.delay = 1h, .stop_token = first.get_token()}, [] {});
  };
  const tv::TaskOptions soon{.delay = 20ms};
  const auto now = [] { return std::chrono::steady_clock::now(); };
  SUBCASE("abort") {
    fill(tv::Rejection::abort, 0);
    const std::string message = message_of<tv::Rejected>([&] { pool->execute(soon, now); });
    CHECK_HAS(message, "delayed_capacity");
    CHECK_HAS(message, "active: 0");
  }
  SUBCASE("discard") {
    fill(tv::Rejection::discard, 0);
    auto refused = pool->submit(soon, now);
    CHECK(is_broken(refused));
  }
  SUBCASE("discard_oldest") {
    fill(tv::Rejection::discard_oldest, 1);
    pool->execute(gate.task());
    auto oldest = pool->submit(now);
    const auto start = now();
    auto newest = pool->submit(soon, now);
    CHECK(is_broken(oldest));
    gate.open();
    CHECK(newest.get() >= start + soon.delay);
  }
  SUBCASE("block and caller_runs wait until it is due") {
    for (const auto policy : {tv::Rejection::block, tv::Rejection::caller_runs}) {
      fill(policy, 0);
      const auto start = now();
      CHECK(pool->submit(soon, now).get() >= start + soon.delay);
    }
  }
  SUBCASE("or until there is room") {
    fill(tv::Rejection::block, 0);
    auto submitted =
        std::async(std::launch::async, [&] { pool->execute(tv::TaskOptions{.delay = 1h}, now); });
    CHECK(submitted.wait_for(10ms) == std::future_status::timeout);
    first.request_stop();
    submitted.get();
    CHECK(pool->stats().rejected == 0);
  }
}
