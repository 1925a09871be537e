// Threads that come and go, hooks, and the ends of a pool.
#include <pthread.h>

#include <array>
#include <atomic>
#include <memory>
#include <set>
#include <vector>

#include "core/pools.hpp"

namespace {

std::string own_thread_name() {
  std::array<char, 16> name{};
  ::pthread_getname_np(::pthread_self(), name.data(), name.size());
  return name.data();
}

}  // namespace

TEST_CASE("threads above the core go after keep_alive, and the core only if allowed") {
  for (const bool core_too : {false, true}) {
    Gate gate;
    tv::PoolOptions options = tv::PoolOptions::cached("cached", 2, 6, 0);
    options.keep_alive = 1ms;
    options.allow_core_timeout = core_too;
    tv::ThreadPool pool(options);
    for (int i = 0; i < 6; ++i) pool.execute(gate.task());
    gate.open();
    CHECK(eventually([&] { return pool.stats().threads == (core_too ? 0 : 2) && pool.stats().active == 0; }));
    CHECK(pool.submit([] { return 1; }).get() == 1);
    CHECK(pool.stats().largest == 6);
    CHECK(pool.stats().worker_deaths == 0);
  }
}

TEST_CASE("a task is never stranded by the last worker timing out") {
  tv::PoolOptions options = tv::PoolOptions::cached("fleeting", 0, 1, 10);
  options.keep_alive = 0ns;
  tv::ThreadPool pool(options);
  for (int i = 0; i < 3000; ++i) REQUIRE(pool.submit([] {}).wait_for(2min) == std::future_status::ready);
}

TEST_CASE("prestart starts the core threads once") {
  tv::ThreadPool pool(tv::PoolOptions::cached("early", 3, 5, 0));
  CHECK(pool.stats().threads == 0);
  CHECK(pool.prestart_core_threads() == 3);
  CHECK(pool.prestart_core_threads() == 0);
  CHECK(pool.stats().threads == 3);
  CHECK(pool.stats().active == 0);
}

TEST_CASE("a thread's name keeps its number") {
  const auto first_name = [](const char* pool) {
    return tv::ThreadPool(tv::PoolOptions::fixed(pool, 1, 1)).submit(own_thread_name).get();
  };
  CHECK(first_name("orders") == "orders-1");
  CHECK(first_name("a-rather-long-pool-name") == "a-rather-long-1");
  CHECK(first_name("订单处理线程池") == "订单处理-1");
}

TEST_CASE("a second live pool of a name takes the lowest free suffix") {
  auto first = std::make_unique<tv::ThreadPool>(tv::PoolOptions::fixed("io", 1, 1));
  tv::ThreadPool second(tv::PoolOptions::fixed("io", 1, 1));
  CHECK(second.submit(own_thread_name).get() == "io-2-1");
  first.reset();
  CHECK(tv::ThreadPool(tv::PoolOptions::fixed("io", 4, 1)).submit(own_thread_name).get() == "io-1");
}

TEST_CASE("workers have the stack that was asked for") {
  tv::PoolOptions options;
  options.stack_size = std::size_t{24} << 20;
  const auto own_stack_size = [] {
    pthread_attr_t attributes;
    std::size_t size = 0;
    ::pthread_getattr_np(::pthread_self(), &attributes);
    ::pthread_attr_getstacksize(&attributes, &size);
    ::pthread_attr_destroy(&attributes);
    return size;
  };
  CHECK(tv::ThreadPool(options).submit(own_stack_size).get() >= options.stack_size);
}

TEST_CASE("hooks run in order, on the worker") {
  std::string log;
  tv::PoolOptions options = tv::PoolOptions::fixed("hooked", 1, 10);
  options.on_worker_start = [&] { log += "start " + own_thread_name() + ';'; };
  options.before_task = [&](std::string_view label) { log += "before " + std::string(label) + ';'; };
  options.after_task = [&](std::string_view label, const std::exception_ptr& error) {
    log += (error ? "failed " : "after ") + std::string(label) + ';';
  };
  options.on_worker_exit = [&] { log += "exit"; };
  {
    tv::ThreadPool pool(options);
    pool.execute("a", [&] { log += "a;"; });
    const auto failing = pool.submit("b", [] { throw std::range_error("b"); }).share();
    CHECK_THROWS_AS(failing.get(), std::range_error);
    CHECK(pool.stats().failed == 1);
    CHECK(pool.stats().worker_deaths == 0);
  }
  CHECK(log == "start hooked-1;before a;a;after a;before b;failed b;exit");
}

TEST_CASE("shutdown_now stops what runs, and hands back what waits") {
  Gate stopped;
  tv::ThreadPool pool(tv::PoolOptions::fixed("halting", 1, 10));
  pool.execute([&](const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [&] { stopped.open(); });
    stopped.pass();
  });
  auto first = pool.submit("first", [] { return 1; });
  auto second = pool.submit("second", [] { return 2; });
  CHECK_FALSE(pool.await_termination(0s));

  std::vector<tv::Task> left = pool.shutdown_now();
  REQUIRE(left.size() == 2);
  CHECK(left[0].label() == "first");
  left[0]();
  left.clear();
  CHECK(first.get() == 1);
  CHECK(is_broken(second));
  CHECK(pool.await_termination(std::chrono::hours::max()));
  CHECK(pool.stats().state == tv::PoolState::terminated);
  CHECK(pool.stats().dropped == 2);
  CHECK(pool.stats().submitted == 3);
}

TEST_CASE("resize changes both sizes or neither") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("elastic", 2, 10));
  pool.resize(8, 9);
  CHECK_HAS(message_of<std::invalid_argument>([&] { pool.resize(4, 3); }), "core_threads");
  CHECK(pool.stats().core_threads == 8);
  CHECK(pool.stats().max_threads == 9);
}

TEST_CASE("a pool may be destroyed by its own task, and still runs what is queued") {
  for (int round = 0; round < 200; ++round) {
    Gate queued;
    auto pool = std::make_unique<tv::ThreadPool>(tv::PoolOptions::fixed("doomed", 1 + round % 3, 10));
    auto destroyed = pool->submit([&] {
      queued.pass();
      pool.reset();
    });
    auto later = pool->submit([] { return 5; });
    queued.open();
    destroyed.get();
    REQUIRE(later.get() == 5);
  }
}

TEST_CASE("a task may destroy its pool before the submit has returned") {
  for (int round = 0; round < 500; ++round) {
    auto* pool = new tv::ThreadPool(tv::PoolOptions::fixed("hasty", 1, 10));
    if (round % 2 == 0) pool->prestart_core_threads();
    REQUIRE(pool->submit([pool] { delete pool; }).wait_for(2min) == std::future_status::ready);
  }
}

TEST_CASE("a pool that its own task makes again keeps its name") {
  const tv::PoolOptions options = tv::PoolOptions::fixed("reborn", 1, 1);
  auto* pool = new tv::ThreadPool(options);
  const auto remake = [&] {
    delete pool;
    return tv::ThreadPool(options).submit(own_thread_name).get();
  };
  CHECK(pool->submit(remake).get() == "reborn-1");
}

TEST_CASE("a pool is not idle until the future of its last task is ready") {
  // Its move into the future comes after the task has been counted.
  struct SlowToMove {
    explicit SlowToMove(Gate& held_at) : gate(held_at) {}
    SlowToMove(SlowToMove&& other) noexcept : gate(other.gate) { gate.pass(); }
    Gate& gate;
  };
  Gate gate;
  tv::ThreadPool pool(tv::PoolOptions::fixed("settling", 2, 10));
  const auto result = pool.submit([&] { return SlowToMove(gate); });
  gate.await(1);
  CHECK(pool.stats().completed == 1);
  CHECK_FALSE(pool.wait_idle(0s));
  gate.open();
  CHECK(pool.wait_idle(2min));
  CHECK(result.wait_for(0s) == std::future_status::ready);
}

TEST_CASE("a pool is not idle until the future of a cancelled task is ready") {
  Gate worker;
  Gate destructor;
  std::stop_source stop;
  tv::ThreadPool pool(tv::PoolOptions::fixed("settling", 1, 10));
  pool.execute(worker.task());
  std::shared_ptr<Gate> held(&destructor, [](Gate* gate) { gate->pass(); });
  const auto result =
      pool.submit(tv::TaskOptions{.stop_token = stop.get_token()}, [held = std::move(held)] {});
  stop.request_stop();
  worker.open();
  destructor.await(1);
  CHECK_FALSE(pool.wait_idle(0s));
  destructor.open();
  CHECK(pool.wait_idle(2min));
  CHECK(result.wait_for(0s) == std::future_status::ready);
}
