// What a host may do to its pools: fork, exit, close descriptors, run out of memory.
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <optional>
#include <thread>

#include "core/faults.hpp"
#include "core/pools.hpp"
#include "support/forked.hpp"

using tv::test::forked;

namespace {

std::atomic<bool> fork_handlers_armed{false};

void use_a_pool_if_armed() {
  if (!fork_handlers_armed) return;
  tv::ThreadPool().submit([] {}).get();
  tv::test::let_other_threads_settle();
}

// Before this program's first pool, as a host would.
[[maybe_unused]] const int fork_handlers =
    ::pthread_atfork(use_a_pool_if_armed, use_a_pool_if_armed, use_a_pool_if_armed);

}  // namespace

TEST_CASE("a host's fork handlers may make and destroy pools" *
          doctest::skip(threadvitals::test::sanitized)) {
  const tv::PoolProbe earlier;
  fork_handlers_armed = true;
  CHECK(forked([] { return 3; }).status == 3);
  fork_handlers_armed = false;
}

// A sanitizer's own allocator is not safe to fork while other threads use it.
TEST_CASE("in a forked child an inherited pool rejects, and new ones work" *
          doctest::skip(threadvitals::test::sanitized)) {
  auto pool =
      std::make_unique<tv::ThreadPool>(with(tv::Rejection::block, tv::PoolOptions::fixed("parent", 2, 4)));
  tv::PoolProbe probe({.name = "probed"});
  std::atomic<std::uint64_t> sent{0};
  std::jthread traffic([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++sent) {
      pool->execute(probe.wrap([] {}));
      const tv::PoolProbe passing;
    }
  });
  for (int round = 0; round < 20; ++round) {
    const auto in_child = [&] {
      if (!tv::test::has(message_of<tv::Rejected>([&] { pool->execute([] {}); }), "shut down")) return 1;
      if (!pool->await_termination(1h) || !pool->shutdown_now().empty()) return 2;
      pool.reset();
      probe.wrap([] {})();
      if (probe.stats().completed != 1) return 3;
      return 0;
    };
    REQUIRE(tv::test::forked_amid_traffic(in_child).status == 0);
  }
  traffic = {};
  const tv::PoolStats stats = drained(*pool);
  CHECK(stats.completed == sent);
  CHECK(stats.rejected == 0);
  CHECK(probe.stats().completed == sent);
}

TEST_CASE("a child that has closed every descriptor has pools of its own") {
  const tv::PoolProbe parent;
  const auto daemon = [] {
    for (int descriptor = 0; descriptor < 256; ++descriptor) ::close(descriptor);
    return forked([] { return tv::ThreadPool().submit([] { return 6; }).get(); }).status;
  };
  CHECK(forked(daemon).status == 6);
}

TEST_CASE("a task may fork, and return in the child" * doctest::skip(threadvitals::test::sanitized)) {
  tv::ThreadPool pool(tv::PoolOptions::fixed("forking", 1, 4));
  std::promise<pid_t> forked_off;
  std::fflush(nullptr);
  pool.execute([&] {
    if (const pid_t child = ::fork()) forked_off.set_value(child);
  });
  int status = -1;
  ::waitpid(forked_off.get_future().get(), &status, 0);
  CHECK(status == 0);
  CHECK(drained(pool).completed == 1);
}

TEST_CASE("exit with workers running neither hangs nor crashes" *
          doctest::skip(threadvitals::test::sanitized)) {
  SUBCASE("from main, with a static pool and a busy one that is never destroyed") {
    const auto program = []() -> int {
      static tv::ThreadPool drains(tv::PoolOptions::fixed("static", 2, 1000));
      for (int i = 0; i < 500; ++i) drains.execute([] {});
      auto* busy = new tv::ThreadPool(tv::PoolOptions::fixed("busy", 2, 1000));
      busy->execute([busy] {
        for (;;) busy->try_execute([] {});
      });
      std::exit(5);
    };
    CHECK(forked(program).status == 5);
  }
  SUBCASE("from a task of a static pool") {
    const auto program = []() -> int {
      static tv::ThreadPool pool(tv::PoolOptions::fixed("static", 2, 10));
      pool.execute([] { std::exit(5); });
      for (;;) ::pause();
    };
    const tv::test::Outcome outcome = forked(program);
    CHECK(outcome.status == 5);
    CHECK(outcome.err.empty());
  }
}

TEST_CASE("pools work where the ledger cannot be shared") {
  const auto confined = [] {
    const rlimit no_files{0, 0};
    ::setrlimit(RLIMIT_FSIZE, &no_files);
    return forked([] { return tv::ThreadPool().submit([] { return 4; }).get(); }).status;
  };
  CHECK(forked(confined).status == 4);
}

TEST_CASE("whichever allocation fails, an accepted task runs once and the counts add up") {
  tv::ThreadPool().submit([] {}).get();
  bool ran_out = true;
  for (std::int64_t allowed = 0; ran_out; ++allowed) {
    std::atomic<std::uint64_t> ran{0};
    std::uint64_t accepted = 0;
    const tv::PoolOptions options =
        quiet(tv::PoolOptions::fixed("a pool with a name too long to be inline", 3, 200));
    const std::string long_label(110, 'x');
    std::optional<tv::ThreadPool> pool;
    tv::test::allocation_limit = tv::test::allocations + allowed;
    try {
      pool.emplace(options);
      for (int i = 0; i < 150; ++i) {
        const auto task = [&ran, i] {
          ++ran;
          if (i % 70 == 1) throw std::bad_alloc();
        };
        if (pool->try_execute(i % 50 == 0 ? std::string_view(long_label) : "", task)) ++accepted;
      }
    } catch (const std::bad_alloc&) {
    }
    if (pool) {
      pool->shutdown();
      pool->await_termination(2min);
    }
    ran_out = tv::test::allocations > tv::test::allocation_limit.exchange(INT64_MAX);
    REQUIRE(ran == accepted);
    if (pool) REQUIRE(pool->stats().completed == accepted);
  }
}

TEST_CASE("whichever allocation fails, a probed task runs and does not stay queued") {
  bool ran_out = true;
  for (std::int64_t allowed = 0; ran_out; ++allowed) {
    tv::PoolProbe probe;
    int ran = 0;
    std::thread([&] {
      tv::test::allocation_limit = tv::test::allocations + allowed;
      probe.wrap([&] { ++ran; })();
      { const auto guard = probe.task("guarded"); }
      ran_out = tv::test::allocations > tv::test::allocation_limit.exchange(INT64_MAX);
    }).join();
    REQUIRE(ran == 1);
    REQUIRE(probe.stats().queued == 0);
    REQUIRE(probe.stats().active == 0);
  }
}

TEST_CASE("under mlockall a pool pins less than 8 MiB" * doctest::skip(tv::test::sanitized)) {
  for (const std::string order : {"before", "after"}) {
    CAPTURE(order);
    const tv::test::Outcome outcome = tv::test::run({tv::test::built("locked_memory"), order});
    if (outcome.status == 77) {
      MESSAGE("skipped: this user may not lock that much memory");
      continue;
    }
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    CHECK(std::stol(outcome.out) > 0);
    CHECK(std::stol(outcome.out) < 8 * 1024);
  }
}
