// Workers that end abruptly.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <memory>

#include "core/faults.hpp"
#include "core/pools.hpp"
#include "support/forked.hpp"

namespace {

void check_one_death_and_recovery(tv::ThreadPool& pool, std::uint64_t failed) {
  REQUIRE(eventually([&] { return pool.stats().worker_replacements == 1; }));
  CHECK(pool.stats().threads == 1);
  CHECK(pool.submit([] { return 3; }).get() == 3);
  const tv::PoolStats stats = drained(pool);
  CHECK(stats.worker_deaths == 1);
  CHECK(stats.worker_replacements == 1);
  CHECK(stats.failed == failed);
  CHECK(stats.completed == stats.submitted);
  CHECK(stats.largest == 1);
}

}  // namespace

TEST_CASE("an exception kills a worker, which is reported and replaced") {
  std::promise<tv::WorkerDeath> told;
  tv::PoolOptions options = tv::PoolOptions::fixed("mortal", 1, 10);
  options.on_worker_death = [&](const tv::WorkerDeath& death) { told.set_value(death); };
  tv::ThreadPool pool(options);
  pool.execute("parse", [] { throw std::out_of_range("no such cart"); });
  check_one_death_and_recovery(pool, 1);

  const tv::WorkerDeath death = told.get_future().get();
  CHECK(death.pool == "mortal");
  CHECK(death.thread_name == "mortal-1");
  CHECK(death.task == "parse");
  CHECK_THROWS_WITH(std::rethrow_exception(death.exception), "no such cart");
}

TEST_CASE("pthread_exit in a task is one death, and destructors run") {
  const auto held = std::make_shared<int>();
  tv::ThreadPool pool(quiet(tv::PoolOptions::fixed("mortal", 1, 10)));
  const auto leave = [held] {
    const auto on_stack = std::make_shared<std::shared_ptr<int>>(held);
    ::pthread_exit(nullptr);
  };
  SUBCASE("execute") { pool.execute(leave); }
  SUBCASE("submit") {
    auto future = pool.submit(leave);
    CHECK(is_broken(future));
    CHECK(pool.stats().worker_deaths == 1);
  }
  check_one_death_and_recovery(pool, 1);
  CHECK(held.use_count() == 2);
}

TEST_CASE("a cancelled worker is one death, busy or idle" * doctest::skip(threadvitals::test::sanitized)) {
  tv::ThreadPool pool(quiet(tv::PoolOptions::fixed("mortal", 1, 10)));
  const pthread_t worker = pool.submit(::pthread_self).get();
  std::promise<void> running;
  std::uint64_t failed = 0;
  SUBCASE("idle") {}
  SUBCASE("busy") {
    failed = 1;
    pool.execute([&] {
      running.set_value();
      for (;;) ::pause();
    });
    running.get_future().get();
  }
  ::pthread_cancel(worker);
  check_one_death_and_recovery(pool, failed);
}

TEST_CASE("a worker that cannot be replaced carries on after an exception") {
  Gate gate;
  tv::ThreadPool pool(quiet(tv::PoolOptions::fixed("mortal", 1, 10)));
  pool.execute([&] {
    gate.pass();
    throw 42;  // NOLINT(misc-throw-by-value-catch-by-reference)
  });
  tv::test::threads_refused = true;
  gate.open();
  check_one_death_and_recovery(pool, 1);
  tv::test::threads_refused = false;
}

TEST_CASE("tasks left with no worker run once threads can be had again") {
  Gate gate;
  tv::ThreadPool pool(quiet(tv::PoolOptions::fixed("mortal", 1, 10)));
  pool.execute([&] {
    gate.pass();
    ::pthread_exit(nullptr);
  });
  auto waiting = pool.submit([] { return 9; });
  tv::test::threads_refused = true;
  gate.open();
  REQUIRE(eventually([&] { return pool.stats().threads == 0; }));
  CHECK(pool.stats().queued == 1);
  tv::test::threads_refused = false;
  CHECK(drained(pool).completed == 2);
  CHECK(waiting.get() == 9);
}

template <class First, class Second>
struct Both {};

/// Each level doubles the demangled name, and adds a few bytes to the mangled one.
template <int levels, class Inner = int>
auto doubled() {
  if constexpr (levels == 0) {
    return Inner{};
  } else {
    return doubled<levels - 1, Both<Inner, Inner>>();
  }
}

TEST_CASE("an exception's type is demangled unless that would take megabytes") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    tv::ThreadPool pool(tv::PoolOptions::fixed("loud", 1, 10));
    pool.execute([] { throw doubled<1>(); });
    pool.execute([] { throw doubled<14>(); });
    return 0;
  });
  CHECK(outcome.err.find("Both<int, int>") != std::string::npos);
  CHECK(outcome.err.find(typeid(doubled<14>()).name()) != std::string::npos);
}

TEST_CASE("a death that nobody takes is one safe line on standard error") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    tv::ThreadPool pool(tv::PoolOptions::fixed("loud", 1, 10));
    pool.execute("two\nlines", [] { throw std::logic_error("\x1b[2Jbad"); });
    return 0;
  });
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.err,
            "threadvitals: worker loud-1 of pool loud died in task \"two\\x0alines\", of "
            "std::logic_error: \\x1b[2Jbad\n");
}

TEST_CASE("no hook's exception escapes a worker") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    const auto fail = [](const auto&...) { throw std::runtime_error("hook"); };
    tv::PoolOptions options = tv::PoolOptions::fixed("hooked", 1, 10);
    options.on_worker_start = options.on_worker_exit = fail;
    options.on_worker_death = fail;
    options.after_task = fail;
    tv::ThreadPool pool(options);
    return pool.submit([] { return 7; }).get();
  });
  CHECK(outcome.status == 7);
  CHECK_HAS(outcome.err, "on_worker_start of pool hooked threw std::runtime_error: hook");
  CHECK_HAS(outcome.err, "on_worker_death of pool hooked threw");
  CHECK_HAS(outcome.err, "on_worker_exit of pool hooked threw");
}

TEST_CASE("when a hook kills a worker, it is replaced before the future is ready") {
  const auto fail = [](const auto&...) { throw std::runtime_error("hook"); };
  tv::PoolOptions options = quiet(tv::PoolOptions::fixed("hooked", 1, 0));
  SUBCASE("before_task") { options.before_task = fail; }
  SUBCASE("after_task") { options.after_task = fail; }
  tv::ThreadPool pool(options);
  for (std::uint64_t deaths = 1; deaths <= 200; ++deaths) {
    pool.submit([] {}).wait();
    REQUIRE(pool.stats().worker_deaths == deaths);
  }
  CHECK(drained(pool).completed == 200);
}
