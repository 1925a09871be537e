#include <atomic>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>

#include <threadvitals/detail/observation.hpp>
#include <threadvitals/executor_group.hpp>

#include "core/pool/coroutines.hpp"
#include "core/pools.hpp"
#include "support/log_lines.hpp"

namespace {

/// Passes each request on at random, by every means, until it has made its hops.
struct Relay {
  struct Request {
    int hops = 0;
    std::minstd_rand random;
  };

  void pass(Request request) {
    if (request.hops-- == 0) {
      ++served;
      return;
    }
    tv::ThreadPool& pool = request.random() % 2 == 0 ? front : back;
    const auto way = request.random() % 6;
    const auto next = [this, request] { pass(request); };
    if (way == 0) pool.execute(next);
    if (way == 1) pool.submit({.kind = "hop", .expires_after = 1h}, next);
    if (way == 2) pool.execute({.delay = std::chrono::microseconds(request.random() % 3000)}, next);
    if (way == 3) group.execute(std::to_string(request.random() % 3), request);
    if (way == 4) resume_on(pool, request);
    if (way == 5) std::thread(probe.wrap(next)).detach();
  }
  Detached resume_on(tv::ThreadPool& pool, Request request) {
    co_await pool.schedule();
    pass(request);
  }

  std::atomic<int> served{0};
  tv::PoolProbe probe{{.name = "threads"}};
  tv::ThreadPool front{tv::PoolOptions::fixed("front", 2, tv::unbounded)};
  tv::ThreadPool back{tv::PoolOptions::cached("back", 0, 1, tv::unbounded)};
  tv::ExecutorGroup<Request> group{{.name = "keys", .lanes = 2}, [this](tv::Batch<Request> batch) {
                                     for (const Request& request : batch.messages) pass(request);
                                   }};
};

}  // namespace

TEST_CASE("drain loses no request, across pools, groups, probes, coroutines and delays") {
  const char* wanted = std::getenv("THREADVITALS_STRESS_SEEDS");
  for (int seed = 1; seed <= (wanted != nullptr ? std::stoi(wanted) : 40); ++seed) {
    CAPTURE(seed);
    Relay relay;
    const tv::Periodic job = relay.front.every(100us, [] {});
    // A lone request is the likeliest to slip between two readings.
    const int requests = seed % 2 == 0 ? 20 : 1;
    for (int i = 0; i < requests; ++i) relay.pass({12, std::minstd_rand(seed * 100 + i)});
    REQUIRE(tv::drain(2min));
    REQUIRE(relay.served == requests);
    REQUIRE(relay.front.stats().worker_deaths + relay.back.stats().worker_deaths == 0);
    REQUIRE(eventually([&] { return relay.probe.stats().threads == 0; }));
  }
}

TEST_CASE("drain ends the periodic jobs that there are, and the pools go on working") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("jobs", 2, 10));
  std::atomic<int> runs{0};
  const tv::Periodic until_stopped = pool.every(1ms, [&](const std::stop_token& stop) {
    ++runs;
    Gate stopped;
    const std::stop_callback at_stop(stop, [&] { stopped.open(); });
    stopped.pass();
  });
  const tv::Periodic rare = pool.every(1h, [] {});
  REQUIRE(eventually([&] { return runs == 1; }));
  CHECK(tv::drain(2min));
  std::atomic<int> later_runs{0};
  const tv::Periodic later = pool.every(1ms, [&] { ++later_runs; });
  CHECK(eventually([&] { return later_runs > 3; }));
  CHECK(runs == 1);
}

TEST_CASE("a drain that times out logs what is left") {
  const tv::test::LogLines log;
  const tv::detail::LogReceiver receiver([&](std::string_view line) { log(0, line); });
  Gate gate;
  tv::ThreadPool idle(tv::PoolOptions::fixed("idle", 1, 10));
  tv::ThreadPool pool(tv::PoolOptions::fixed("held", 1, 10));
  for (int i = 0; i < 3; ++i) pool.execute(gate.task());
  pool.execute({.delay = 1h}, [] {});
  tv::ExecutorGroup<int> group({.name = "halted", .lanes = 1}, [](auto) { throw std::runtime_error("no"); });
  group.execute("key", 1);
  group.flush();
  tv::PoolProbe streams({.name = "streams"});
  auto stream = streams.task();
  stream.long_lived();

  CHECK_FALSE(tv::drain(5ms));
  CHECK_HAS(log.text(), "pool held has tasks left: 1 running, 2 queued, 1 delayed");
  CHECK_HAS(log.text(), "pool halted has tasks left: 0 running, 1 queued");
  CHECK_MESSAGE(log.count("drain timed out") == 2, log.text());
  gate.open();
  pool.shutdown();
  group.shutdown_now();
  CHECK(tv::drain(2min));
}
