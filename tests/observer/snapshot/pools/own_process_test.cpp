// What an observer in the same process reads of real pools.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <set>
#include <thread>

#include <threadvitals/detail/probe_link.hpp>

#include "core/pools.hpp"
#include "observer/snapshot/pools/own_source.hpp"

TEST_CASE("an exhaustion holds the tasks as of the rejection, though they end at once") {
  enum class Workers { started_by_tasks, on_their_way, running, waking };
  auto workers = Workers::started_by_tasks;
  SUBCASE("each task starts a worker") {}
  SUBCASE("no worker has reached the queue") { workers = Workers::on_their_way; }
  SUBCASE("the workers have taken them from the queue") { workers = Workers::running; }
  SUBCASE("the workers are taking them") { workers = Workers::waking; }

  const std::multiset<std::string> all{"a", "b", "c", "d"};
  const auto source = own_source();
  for (int round = 0; round < 100; ++round) {
    {
      Gate gate;
      tv::PoolOptions options = tv::PoolOptions::fixed("brief", 4, 0);
      if (workers == Workers::on_their_way) options.on_worker_start = gate.task();
      tv::ThreadPool pool(options);
      if (workers != Workers::started_by_tasks) pool.prestart_core_threads();
      for (const std::string& label : all) pool.execute(label, gate.task());
      if (workers == Workers::running) gate.await(4);
      CHECK_FALSE(pool.try_execute([] {}));
      gate.open();
    }
    const auto exhaustions = source->take_events().exhaustions;
    REQUIRE(exhaustions.size() == 1);
    REQUIRE(exhaustions[0].pool.active == 4);
    std::multiset<std::string> labels;
    for (const auto& worker : exhaustions[0].pool.workers) labels.insert(worker.task.value().label);
    // A task whose worker lost its CPU while taking it is left out, but none is ever wrong or there twice.
    REQUIRE(std::ranges::includes(all, labels));
    if (workers != Workers::waking) REQUIRE(labels == all);
  }
}

TEST_CASE("a submit after shutdown is no exhaustion") {
  const auto source = own_source();
  tv::ThreadPool pool;
  pool.shutdown();
  pool.try_execute([] {});
  CHECK(source->read().pools.at(0).rejected.shutdown == 1);
  CHECK(source->take_events().exhaustions.empty());
}

TEST_CASE("a long wait under block, and an old backlog, are exhaustions but no rejections") {
  using Trigger = tv::model::Exhaustion::Trigger;
  for (const Trigger trigger : {Trigger::blocked, Trigger::backlog}) {
    Gate gate;
    const auto source = own_source();
    tv::PoolOptions options =
        tv::PoolOptions::fixed("slow", 1, trigger == Trigger::blocked ? 0 : tv::unbounded);
    options.exhausted_after = options.stuck_after = 1ms;
    tv::ThreadPool pool(with(tv::Rejection::block, options));
    pool.execute("hog", gate.task());
    const std::jthread submitter([&] { pool.execute([] {}); });
    std::vector<tv::model::Exhaustion> found;
    CHECK(eventually([&] {
      return source->sample(tv::base::Clock::now()), !(found = source->take_events().exhaustions).empty();
    }));
    CHECK(eventually([&] { return source->read().pools.at(0).stuck_tasks == 1; }));
    const tv::model::Pool reading = source->sample(tv::base::Clock::now()).pools.at(0);
    gate.open();
    CHECK(found.at(0).trigger == trigger);
    CHECK(found[0].pool.workers.at(0).task.value().label == "hog");
    CHECK(reading.rejected.exhausted == 0);
    CHECK(reading.saturated_seconds > 0);
    CHECK(reading.busy_seconds > 0);
  }
}

TEST_CASE("a reading measures no saturation, makes no event and finds no vanished worker") {
  Gate gate;
  const auto source = own_source();
  tv::PoolOptions options = tv::PoolOptions::fixed("slow", 1, tv::unbounded);
  options.exhausted_after = 1ms;
  tv::ThreadPool pool(options);
  tv::PoolProbe probe;
  std::thread(probe.wrap([] { ::syscall(SYS_exit, 0); })).join();
  for (int i = 0; i < 2; ++i) pool.execute(gate.task());
  // Longer than a worker must be absent to count as vanished.
  CHECK(eventually([&] { return source->read().pools.at(0).oldest_queued_seconds > 0.5; }));
  const std::vector<tv::model::Pool> pools = source->read().pools;
  CHECK(pools.at(0).backlogged);
  CHECK(pools[0].saturated_seconds == 0);
  CHECK(pools.at(1).deaths.vanished == 0);
  tv::model::PoolEvents events = source->take_events();
  CHECK(events.exhaustions.empty());
  CHECK(events.deaths.empty());

  const auto start = tv::base::Clock::now();
  source->sample(start);
  source->sample(start + 1s);
  CHECK(source->read().pools[0].saturated_seconds == 1);
  CHECK(source->read().pools[1].deaths.vanished == 1);
  events = source->take_events();
  CHECK(events.exhaustions.size() == 1);
  CHECK(events.deaths.size() == 1);
  gate.open();
}

TEST_CASE("a probe with threads to spare is exhausted by an old queue that does not move") {
  const auto source = own_source();
  tv::PoolProbe probe({.max_threads = 4, .exhausted_after = 1ms});
  const auto queued = probe.wrap([] {});
  REQUIRE(eventually([&] { return source->read().pools.at(0).oldest_queued_seconds > 0.002; }));
  auto now = tv::base::Clock::now();
  const auto is_backlogged = [&] { return source->sample(now += 1s).pools.at(0).backlogged; };

  // Other tasks get their turn.
  for (int second = 0; second < 3; ++second) {
    static_cast<void>(probe.task());
    CHECK_FALSE(is_backlogged());
  }
  CHECK(source->take_events().exhaustions.empty());

  CHECK(is_backlogged());
  CHECK(source->read().pools.at(0).backlogged);
  CHECK(source->take_events().exhaustions.size() == 1);
  static_cast<void>(probe.task());
  CHECK_FALSE(source->read().pools.at(0).backlogged);
}

TEST_CASE("a probe is exhausted by an old queue of which no task has ever started") {
  const auto source = own_source();
  tv::PoolProbe probe({.max_threads = 4, .exhausted_after = 1ms});
  std::vector<std::function<void()>> queued;
  SUBCASE("wrapped") {
    for (int i = 0; i < 6; ++i) queued.emplace_back(probe.wrap([] {}));
  }
  SUBCASE("reported") { probe.set_queued(6); }
  REQUIRE(eventually([&] { return source->read().pools.at(0).oldest_queued_seconds > 0.002; }));
  CHECK(source->read().pools.at(0).backlogged);
  source->sample(tv::base::Clock::now());
  CHECK(source->take_events().exhaustions.at(0).pool.queued == 6);
}

TEST_CASE("a reported queue that moves is young, though it is never empty and no task is seen") {
  const auto source = own_source();
  const auto age = [&] { return source->read().pools.at(0).oldest_queued_seconds; };
  tv::PoolProbe probe;
  probe.set_queued(3);
  REQUIRE(eventually([&] { return age() > 0.05; }));
  const auto before = std::chrono::steady_clock::now();
  for (const std::size_t depth : {5, 3, 4, 2}) probe.set_queued(depth);
  const double seconds = age();
  // The margin is for the two clocks' rates.
  CHECK(seconds <= 1.1 * std::chrono::duration<double>(std::chrono::steady_clock::now() - before).count());
}

TEST_CASE(
    "a queued task that was cancelled or has expired is no backlog, though no worker is free to drop it") {
  Gate gate;
  std::stop_source stop;
  const auto source = own_source();
  tv::PoolOptions options = tv::PoolOptions::fixed("held", 1, 10);
  options.exhausted_after = 1ms;
  tv::ThreadPool pool(options);
  pool.execute(gate.task());
  tv::TaskOptions terms;
  SUBCASE("cancelled") { terms = {.stop_token = stop.get_token()}; }
  SUBCASE("cancelled before it is due") { terms = {.delay = 1h, .stop_token = stop.get_token()}; }
  SUBCASE("expired") { terms = {.expires_after = 5ms}; }
  auto result = pool.submit(terms, [] {});
  stop.request_stop();
  CHECK(eventually([&] { return source->read().pools.at(0).expired == 1; }));
  const tv::model::Pool reading = source->sample(tv::base::Clock::now()).pools.at(0);
  CHECK(reading.queued == 0);
  CHECK(reading.oldest_queued_seconds == 0);
  CHECK_FALSE(reading.backlogged);
  CHECK(source->take_events().exhaustions.empty());
  gate.open();
  CHECK(has_expired(result));
}

TEST_CASE("a copy of a ledger is read as of a given moment, with no process behind it") {
  tv::PoolProbe probe;
  const auto running = probe.task("price");
  const auto memory = tv::detail::ledger_memory();
  const std::vector<std::byte> copy(memory.begin(), memory.end());
  const auto fetch = tv::ledger::Reader::fetch_from(copy);
  const tv::ledger::Clock clock = tv::ledger::Reader(fetch).clock();
  const tv::snapshot::PoolReader reader(fetch, clock.now() + clock.ticks(3600));
  const tv::model::Pool pool = reader.read().pools.at(0);
  CHECK(pool.workers.at(0).task.value().label == "price");
  CHECK(pool.oldest_running_seconds >= 3599);
  CHECK(pool.stuck_tasks == 1);
  CHECK(reader.read().pools.at(0).oldest_running_seconds == pool.oldest_running_seconds);
}

TEST_CASE("a long-lived task is not stuck") {
  tv::PoolProbe probe({.stuck_after = 1ns});
  auto running = probe.task("stream");
  CHECK(eventually([] { return own_source()->read().pools.at(0).stuck_tasks == 1; }));
  running.long_lived();
  CHECK(own_source()->read().pools.at(0).stuck_tasks == 0);
}

TEST_CASE("guards that overlap on one thread do not add up to one long task") {
  const auto source = own_source();
  const auto age = [&] { return source->read().pools.at(0).oldest_running_seconds; };
  tv::PoolProbe probe;
  auto running = probe.task();
  for (int i = 0; i < 3; ++i) {
    REQUIRE(eventually([&] { return age() > 0.01; }));
    const auto before = std::chrono::steady_clock::now();
    running = probe.task();
    const double seconds = age();
    // The margin is for the two clocks' rates.
    CHECK(seconds <= 1.1 * std::chrono::duration<double>(std::chrono::steady_clock::now() - before).count());
  }
}

TEST_CASE("under load no counter falls and no label is torn, and at rest the histograms hold every task") {
  const auto source = own_source();
  tv::PoolProbe probe;
  tv::ThreadPool pool(with(tv::Rejection::block, tv::PoolOptions::fixed("loaded", 3, 64)));
  std::jthread traffic([&](const std::stop_token& stop) {
    for (std::size_t i = 0; !stop.stop_requested(); ++i) {
      const std::string label(1 + i % 26, static_cast<char>('a' + i % 26));
      pool.execute(label, probe.wrap(label, [] {}));
    }
  });
  std::vector<tv::model::Pool> before = source->read().pools;
  for (int readings = 0; readings < 2000 || before[0].completed < 20'000; ++readings) {
    const std::vector<tv::model::Pool> now = source->read().pools;
    for (std::size_t i = 0; i < now.size(); ++i) {
      REQUIRE(now[i].submitted >= before[i].submitted);
      REQUIRE(now[i].completed >= before[i].completed);
      REQUIRE(now[i].busy_seconds >= before[i].busy_seconds);
      REQUIRE(now[i].active <= 3);
      for (const auto& worker : now[i].workers) {
        const std::string label = worker.task ? worker.task->label : "";
        if (!label.empty()) REQUIRE(label == std::string(label[0] - 'a' + 1, label[0]));
      }
    }
    before = now;
  }
  traffic = {};
  const std::uint64_t completed = drained(pool).completed;
  for (const tv::model::Pool& reading : source->read().pools) {
    CHECK(reading.submitted == completed);
    CHECK(observations(reading.wait) == completed);
    CHECK(observations(reading.run) == completed);
  }
}

TEST_CASE("a long label is cut between characters, on a thread's first task and on later ones") {
  std::string label;
  for (int i = 0; i < 100; ++i) label += "é";
  tv::PoolProbe probe;
  const auto check = [&] {
    CHECK(own_source()->read().pools.at(0).workers.at(0).task.value().label == label.substr(0, 116) + "...");
  };
  for (int i = 0; i < 2; ++i) {
    tv::detail::ProbeLink(probe).wrap<std::string_view>(std::string_view(label), check)();
    probe.wrap(label, check)();
    const auto running = probe.task(label);
    check();
  }
}

TEST_CASE("names that differ only in invalid bytes stay distinct") {
  const tv::PoolProbe first({.name = "io\xff"});
  const tv::PoolProbe second({.name = "io\xfe"});
  const auto pools = own_source()->read().pools;
  CHECK(pools.at(0).name == "io\xef\xbf\xbd");
  CHECK(pools.at(1).name.starts_with("io\xef\xbf\xbd-"));
}

TEST_CASE("a vanished worker is reported once, whoever notices first") {
  const auto source = own_source();
  tv::PoolProbe probe;
  std::thread(probe.wrap([] { ::syscall(SYS_exit, 0); })).join();
  REQUIRE(
      eventually([&] { return source->sample(tv::base::Clock::now()).pools.at(0).deaths.vanished == 1; }));
  REQUIRE(eventually([&] { return probe.stats().worker_deaths == 1; }));
  CHECK(source->read().pools[0].deaths.vanished == 1);
  CHECK(source->read().pools[0].completed == 1);
  CHECK(source->take_events().deaths.size() == 1);
}

TEST_CASE("a wait for events ends with an event, or when interrupted") {
  const auto source = own_source();
  tv::PoolProbe probe;
  std::jthread waiter([&] {
    while (source->take_events().exhaustions.empty()) source->wait_for_events(1h);
  });
  probe.rejected();
  waiter = std::jthread([&] { source->wait_for_events(1h); });
  source->interrupt();
  waiter.join();
  CHECK(source->take_events().exhaustions.empty());
}
