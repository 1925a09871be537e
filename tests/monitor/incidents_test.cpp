#include <pthread.h>
#include <sys/resource.h>

#include <fstream>

#include "monitor/monitored.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

TEST_CASE_FIXTURE(Monitored, "the history names a callback that holds the host's threads up") {
  std::mutex report;
  std::latch holding(1);
  std::latch seen(1);
  options.on_incident = [&](const Incident&) {
    const std::lock_guard lock(report);
    holding.count_down();
    seen.wait();
  };
  start();
  FullPool full("orders", 1);
  full.reject();
  holding.wait();
  std::jthread waiter([&] { const std::lock_guard lock(report); });
  CHECK(eventually([&] { return has(get("/history?format=folded").body, "tv-callback"); }));
  seen.count_down();
  waiter.join();
  monitor.reset();
}

TEST_CASE_FIXTURE(Monitored, "an incident shows the tasks as of the rejection, though they end at once") {
  start();
  FullPool full("orders", 4);
  std::string what;
  try {
    full.pool.execute([] {});
  } catch (const Rejected& rejected) {
    full.release();
    what = rejected.what();
  }
  const Incident first = incident(1);
  CHECK(first.kind == "exhaustion");
  CHECK(first.pool == "orders");

  const std::string file = whole_file(first.path);
  const std::string then = file.substr(file.find("As of the rejection"));
  for (const char* part : {"threads 4 (active 4,", "\"task 1\"", "\"task 2\"", "\"task 3\"", "\"task 4\""}) {
    CHECK_HAS(then.substr(0, then.find("The stacks were taken ")), part);
  }
  CHECK_HAS(then, "s later.");
  CHECK(get("/incidents/" + first.id).body.substr(0, 200) == file.substr(0, 200));
  CHECK_HAS(get("/incidents/" + first.id + "?format=json").body, "\"stacksDelaySeconds\":");
  CHECK_HAS(get("/incidents").body, R"({"incidents":[{"id":")" + first.id +
                                        R"(","kind":"exhaustion","process":"shop","pool":"orders","time":")");

  CHECK(first.path.parent_path() == options.dump_directory / "shop");
  CHECK(fs::status(first.path).permissions() == fs::perms(0600));
  CHECK(fs::status(fs::path(first.path).replace_extension(".json")).permissions() == fs::perms(0600));
  CHECK(fs::status(options.dump_directory).permissions() == fs::perms(0700));

  monitor.reset();
  CHECK(
      what.starts_with("Thread pool is EXHAUSTED! Thread Name: orders, Pool Size: 4 (active: 4, core: 4, "
                       "max: 4, largest: 4), Task: 4 (completed: 0)"));
  // The two differ only in the process's name, which the pool does not know from the Monitor.
  CHECK_HAS(log.text(), what.substr(0, what.find("Process")));
  CHECK_HAS(log.text(), first.summary + ". A dump of " + std::to_string(first.dump.threads().size()) +
                            " threads is in " + first.path.string());
}

TEST_CASE_FIXTURE(Monitored, "100,000 rejections from 32 threads are one dump and a few log lines") {
  start();
  FullPool full("orders", 2);
  {
    std::vector<std::jthread> callers;
    callers.reserve(32);
    for (int i = 0; i < 32; ++i) {
      callers.emplace_back([&] {
        for (int j = 0; j < 3125; ++j) full.pool.try_execute([] {});
      });
    }
  }
  incident(1);
  CHECK(metric("pool_tasks_rejected_total", R"(pool="orders",reason="exhausted")") == 100'000);
  CHECK(metric("dumps_total", R"(trigger="incident")") == 1);
  CHECK(metric("incidents_total", R"(kind="exhaustion")") == 1);
  monitor.reset();
  CHECK(incidents().size() == 1);
  CHECK_MESSAGE(log.count() == 3, log.text());
}

TEST_CASE_FIXTURE(Monitored, "the next interval has another dump, with the seconds before it") {
  options.dump_interval = 2s;
  start();
  FullPool full("orders", 1);
  REQUIRE(eventually([&] {
    full.reject();
    return incidents().size() >= 2;
  }));
  const std::string file = whole_file(incident(2).path);
  CHECK_HAS(file, "The minute before, in pool orders");
  const std::string still = file.substr(file.find("did not move in the next"));
  CHECK_HAS(still.substr(0, still.find("\n\n")), "orders-1 (");
}

TEST_CASE_FIXTURE(Monitored, "two pools each get their incident") {
  start();
  FullPool first("first", 1);
  FullPool second("second", 1);
  first.reject();
  CHECK(incident(1).pool == "first");
  second.reject();
  CHECK(incident(2).pool == "second");
  const std::string list = get("/incidents").body;
  CHECK(list.find(incident(2).id) < list.find(incident(1).id));
  CHECK(metric("findings", R"(kind="exhaustion",pool="second")") == 1);
  CHECK(get("/health").status == 200);
}

TEST_CASE_FIXTURE(Monitored, "a burst that outruns the start of its workers still gets their stacks") {
  start();
  for (std::size_t round = 1; round <= 3; ++round) {
    ThreadPool pool(PoolOptions::fixed("burst" + std::to_string(round), 8, 0));
    std::promise<void> opener;
    const std::shared_future<void> gate = opener.get_future();
    while (pool.try_execute([gate] { gate.wait(); })) continue;
    CHECK_HAS(incident(round).summary, "all 8 workers are in a wait for a future");
    opener.set_value();
  }
}

TEST_CASE_FIXTURE(Monitored, "a pool that never rejects is exhausted once its backlog has grown old") {
  start();
  std::promise<void> opener;
  const std::shared_future<void> gate = opener.get_future();
  const auto hold = [gate] { gate.wait(); };
  PoolOptions pool_options = PoolOptions::fixed("orders", 1, unbounded);
  pool_options.exhausted_after = 500ms;
  std::optional<ThreadPool> pool;
  std::optional<PoolProbe> probe;
  std::function<void()> queued;
  std::jthread worker;
  const auto fill_probe = [&](std::size_t max_threads) {
    probe.emplace(ProbeOptions{.name = "orders", .max_threads = max_threads, .exhausted_after = 500ms});
    worker = std::jthread(probe->wrap("slow", hold));
    queued = probe->wrap(hold);
  };
  SUBCASE("a ThreadPool") {
    pool.emplace(pool_options);
    for (int i = 0; i < 2; ++i) pool->execute("slow", hold);
  }
  SUBCASE("a PoolProbe") { fill_probe(1); }
  SUBCASE("a PoolProbe that was not told its size") { fill_probe(0); }

  CHECK_HAS(incident(1).summary, "Pool orders is exhausted: its one worker is in a wait for a future");
  CHECK_HAS(whole_file(incident(1).path), "As of the backlog");
  CHECK(metric("pool_tasks_rejected_total", R"(pool="orders",reason="exhausted")") == 0);
  CHECK(metric("findings", R"(kind="exhaustion",pool="orders")") == 1);
  CHECK(get("/health").status == 200);
  opener.set_value();
  if (queued) queued();
  CHECK(eventually([&] { return metric("findings", R"(kind="exhaustion",pool="orders")") == 0; }));
}

TEST_CASE_FIXTURE(Monitored, "a submitter that has to wait raises an exhaustion") {
  start();
  PoolOptions pool_options = PoolOptions::fixed("orders", 1, 0);
  pool_options.rejection = Rejection::block;
  ThreadPool pool(pool_options);
  std::promise<void> opener;
  pool.execute([gate = opener.get_future()] { gate.wait(); });
  const std::jthread submitter([&] { pool.execute([] {}); });
  CHECK_HAS(whole_file(incident(1).path), "As of the first blocked submit");
  opener.set_value();
}

TEST_CASE_FIXTURE(Monitored, "a submit after shutdown is no exhaustion") {
  start();
  ThreadPool pool(PoolOptions::fixed("closed", 1, 0));
  pool.shutdown();
  CHECK_FALSE(pool.try_execute([] {}));
  CHECK(metric("pool_tasks_rejected_total", R"(pool="closed",reason="shutdown")") == 1);
  monitor.reset();
  CHECK(incidents().empty());
  CHECK(log.count("EXHAUSTED") == 0);
}

TEST_CASE_FIXTURE(Monitored, "when the disk fails, that is counted and the incident is served from memory") {
  std::string reason;
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  rlimit limit = before;
  SUBCASE("the directory cannot be made") {
    std::ofstream(folder.path() / "made") << "a file";
    reason = "Not a directory";
  }
  SUBCASE("a write is cut short, as on a full disk") {
    limit.rlim_cur = 100;
    reason = "File too large";
  }
  start();
  FullPool full("orders", 1);
  ::setrlimit(RLIMIT_FSIZE, &limit);
  full.reject();
  const bool recorded = eventually([&] { return !incidents().empty(); });
  ::setrlimit(RLIMIT_FSIZE, &before);
  REQUIRE(recorded);

  CHECK(incident(1).path.empty());
  CHECK(metric("dump_failures_total") == 1);
  CHECK_HAS(get("/incidents/" + incident(1).id).body, "task \"task 1\"");
  CHECK(eventually([&] { return log.count(reason) == 1; }));
  std::error_code absent;
  CHECK(fs::directory_iterator(options.dump_directory / "shop", absent) == fs::directory_iterator());
}

TEST_CASE_FIXTURE(Monitored, "keep 5: 50 incidents over three restarts leave five, and an unrelated file") {
  const fs::path subfolder = options.dump_directory / "shop";
  fs::create_directories(subfolder);
  std::ofstream(subfolder / "notes.json") << "mine";
  options.max_dumps = 5;
  for (std::size_t number = 1; number <= 50; ++number) {
    if (number % 17 == 1) start();
    FullPool full("pool" + std::to_string(number), 1);
    full.reject();
    incident(number);
  }
  start();
  std::string list;
  CHECK(eventually([&] { return occurrences(list = get("/incidents").body, "\"id\"") == 5; }));
  for (std::size_t number = 46; number <= 50; ++number) {
    CHECK_HAS(list, incident(number).id);
    CHECK_HAS(get("/incidents/" + incident(number).id).body, "Pool pool" + std::to_string(number));
  }
  CHECK(get("/incidents/" + incident(45).id).status == 404);
  CHECK(std::distance(fs::directory_iterator(subfolder), {}) == 11);
  CHECK(whole_file(subfolder / "notes.json") == "mine");
}

TEST_CASE_FIXTURE(Monitored, "worker deaths are logged with the cause and the task, up to a limit") {
  start();
  ThreadPool pool(PoolOptions::fixed("orders", 1, 100));
  pool.execute("price cart", [] { throw std::out_of_range("no such cart"); });
  CHECK(incident(1).kind == "worker_death");
  CHECK_HAS(incident(1).summary,
            "of pool orders died in task \"price cart\": exception std::out_of_range: no such cart");
  for (int i = 0; i < 20; ++i) pool.execute("leave", [] { ::pthread_exit(nullptr); });
  pool.submit([] {}).get();
  CHECK(metric("pool_worker_deaths_total", R"(pool="orders",cause="thread_exit")") == 20);
  monitor.reset();
  CHECK(log.count("died in task \"leave\": its thread exited or was cancelled") == 9);
  CHECK(incidents().size() == 1);
}

TEST_CASE_FIXTURE(Monitored, "with dumps off there is still the warning") {
  options.max_dumps = MonitorOptions::parse("dump.enable=false").max_dumps;
  start();
  FullPool("orders", 1).reject();
  monitor.reset();
  CHECK(log.count("EXHAUSTED") == 1);
  CHECK(incidents().empty());
  CHECK_FALSE(fs::exists(options.dump_directory));
}

}  // namespace threadvitals::test
