#include <doctest/doctest.h>
#include <malloc.h>

#include <atomic>
#include <thread>

#include "observer/base/moment.hpp"
#include "observer/fake_source.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/json.hpp"
#include "observer/stepped_watch.hpp"
#include "support/contains.hpp"
#include "support/sanitized.hpp"

namespace threadvitals::test {
namespace {

using namespace std::chrono_literals;

/// A store that is given made-up snapshots, one a second from 16:00:00.
struct Stored {
  /// `functions` are innermost first.
  model::Thread& put(int id, const std::vector<std::string>& functions, bool idle = false) {
    model::Thread& thread = threads[id] = {.id = id,
                                           .name = "worker-" + std::to_string(id),
                                           .state = model::ThreadState::waiting,
                                           .kernel_state = model::KernelState::sleeping,
                                           .wait = model::Wait{.kind = model::WaitKind::condition}};
    thread.idle = idle;
    for (const std::string& name : functions)
      thread.frames.push_back({.address = std::hash<std::string>()(name), .function = name});
    return thread;
  }

  void wait_for_lock(int id, const std::string& lock, int owner) {
    model::Wait& wait = *put(id, {"serve"}).wait;
    wait.kind = model::WaitKind::mutex;
    wait.lock_name = lock;
    wait.owner_id = owner;
  }

  void pass(int seconds, bool lasting = true) {
    for (int i = 0; i < seconds; ++i) {
      std::vector<history::Entry> entries;
      for (const auto& [id, thread] : threads) {
        entries.push_back(store.states()->entry_of({}, thread));
        entries.back().lasting = lasting;
      }
      store.add(std::move(entries), {.owner = owner_id}, now.steady);
      store.trim(most_bytes, now.steady);
      now.steady += 1s;
      now.wall += 1s;
    }
  }

  model::History read(const history::Query& query = {}) const { return store.read(query, now); }
  std::string text(const history::Query& query = {}) const {
    return render::history_text(std::vector{read(query)});
  }

  std::vector<model::Highlight> unusual() const {
    model::Dump dump;
    for (const auto& [id, thread] : threads) dump.snapshot.threads.push_back(thread);
    store.add_unusual(dump, now);
    return dump.highlights;
  }

  const model::Time start = std::chrono::sys_days(std::chrono::year(2026) / 12 / 25) + 16h;
  history::Now now{.wall = start};
  history::Store store{{.pid = 1, .process = "shop"}, 15min};
  std::map<int, model::Thread> threads;
  std::size_t most_bytes = history::memory_share(1);
  std::optional<std::uint32_t> owner_id;
};

TEST_CASE_FIXTURE(Stored, "episodes come worst first, with their chains, and cut to the range") {
  for (const int id : {1, 2, 3, 4}) put(id, {"next_job"}, true);
  pass(10);
  put(1, {"flush"});
  wait_for_lock(2, "g_log", 1);
  pass(2);
  for (const int id : {1, 2}) put(id, {"next_job"}, true);
  pass(8);
  put(1, {"query"});
  wait_for_lock(2, "g_db", 1);
  for (const int id : {3, 4}) wait_for_lock(id, "g_cache", 2);
  pass(5);
  threads.clear();
  pass(1);

  const model::History history = read();
  REQUIRE(history.episodes.size() == 3);
  CHECK(
      history.episodes[0].summary ==
      "2 threads (worker) waited for g_cache under serve, held by worker-2 (2), which waited for g_db under "
      "serve, held by worker-1 (1), which was in a condition wait under query");
  CHECK_HAS(history.episodes[2].summary, "worker-2 (2) waited for g_log");
  CHECK_HAS(text({.since = start + 22s, .until = start + 24s}), "16:00:22 to 16:00:24: 2 threads");
  CHECK_HAS(text({.since = start + 12s, .until = start + 20s}), "none seen");
  CHECK_HAS(text({.since = start - 9s, .until = start - 1s}), "no samples in this range");
  CHECK_FALSE(has(text({.since = start - 9s, .until = start - 1s}), "none seen"));
}

TEST_CASE_FIXTURE(Stored, "waits for different tasks are not told as waits for one") {
  for (const int id : {1, 2, 3, 4}) put(id, {"next_job"}, true);
  pass(20);
  for (const int id : {1, 2}) {
    put(id + 2, {"query"});
    put(id, {"serve"}).wait = model::Wait{.kind = model::WaitKind::future,
                                          .owner_id = id + 2,
                                          .pool = "orders",
                                          .task = "cart " + std::to_string(id)};
  }
  pass(3);
  CHECK_HAS(text(), "2 threads (worker) waited for several things, such as task \"cart 1\"");
  CHECK_HAS(text(), "run by worker-3 (3), which was in a condition wait under query");
}

TEST_CASE_FIXTURE(Stored, "a wait that is always there is no episode, and one more beside it is") {
  put(1, {"purge"});
  pass(30);
  CHECK(read().episodes.empty());
  for (const int id : {2, 3}) put(id, {"purge"});
  pass(100);
  CHECK_HAS(text(),
            "16:00:30 to 16:02:10: 3 threads (worker) were in a condition wait under purge, where "
            "there is usually 1. It had not ended by then.");
}

TEST_CASE_FIXTURE(Stored, "short waits for a lock are an episode only if they keep coming") {
  put(1, {"flush"});
  for (const int id : {2, 3}) wait_for_lock(id, "g_log", 1);
  pass(2, false);
  CHECK(read().episodes.empty());
  pass(2, false);
  CHECK_HAS(text(), "16:00:00 to 16:00:04: 2 threads (worker) kept waiting briefly for g_log");
}

TEST_CASE_FIXTURE(Stored, "a pool's rejections are an episode, and a pool can be read alone") {
  put(1, {"price"}).pool = "orders";
  put(2, {"next_job"}, true);
  std::vector<model::Pool> pools{{.id = 1, .name = "orders", .active = 4}, {.id = 2, .name = "io"}};
  for (int second = 0; second < 100; ++second) {
    pools[0].rejected.exhausted += second == 5 || second == 6 ? 10 : 0;
    store.add_pools(pools, now.wall, most_bytes);
    pass(1);
  }
  CHECK_HAS(text(), "16:00:04 to 16:00:06: Pool orders rejected 20 tasks, with up to 4 running");
  CHECK(read({.pool = "io"}).episodes.empty());
  CHECK(read({.pool = "orders"}).threads.size() == 1);
  CHECK(read({.pool = "orders"}).pools.at(0).samples.size() == 100);
  CHECK(store.last_minute_of("orders").at(0).samples.size() == 60);

  store.add_pools({}, now.wall, most_bytes);
  CHECK_HAS(text(), "Pool orders rejected 20 tasks");
  store.add_pools({}, now.wall + 16min, most_bytes);
  CHECK(read().pools.empty());
}

TEST_CASE_FIXTURE(Stored, "a descendant's problem goes with it, also if it had no threads to show") {
  put(1, {"serve"});
  pass(1);
  store.join(2);
  store.add({}, {.problem = "the stacks could not be read", .pid = 2}, now.steady);
  CHECK(read().process.notes.size() == 1);
  store.leave(2, now.steady);
  CHECK(read().process.notes.empty());
}

TEST_CASE_FIXTURE(Stored, "a crowd is unusual only against enough history, however long it has stood") {
  const auto gather = [&] {
    for (int id = 1; id <= 20; ++id) put(id, {"lock_wait", "mysql_update", "dispatch"});
  };
  for (int id = 1; id <= 20; ++id) put(id, {"read_packet", "dispatch"}, true);
  SUBCASE("after quiet times") {
    pass(10);
    gather();
    pass(100);
    REQUIRE(unusual().size() == 1);
    CHECK(unusual()[0].summary == "20 threads are under mysql_update, where there are usually none.");
  }
  SUBCASE("just after the start") {
    pass(2);
    gather();
    pass(20);
    CHECK(unusual().empty());
  }
}

TEST_CASE_FIXTURE(Stored, "old samples go, and a thread that never moved keeps its span") {
  put(1, {"next_job"}, true);
  pass(2000);
  const model::History history = read();
  CHECK(model::seconds_between(history.since, history.until) == doctest::Approx(901));
  REQUIRE(history.threads.at(0).spans.size() == 1);
  CHECK(history.threads[0].spans[0].start == history.since);
  CHECK(history.process.notes.empty());
}

TEST_CASE_FIXTURE(Stored, "nothing is made up for a time in which the observer stood still") {
  put(1, {"next_job"}, true);
  pass(3);
  now.steady += 60s;
  now.wall += 60s;
  pass(3);
  REQUIRE(read().threads.at(0).spans.size() == 2);
  CHECK(read().threads[0].spans[0].end == start + 3s);
  CHECK_HAS(text(), "no samples of 60 s");
}

TEST_CASE_FIXTURE(Stored, "a last sample that has stood for long is said to") {
  put(1, {"next_job"}, true);
  pass(3);
  for (int second = 0; second < 40; ++second, now.steady += 1s, now.wall += 1s) store.skip(now.steady);
  CHECK_HAS(text({.since = now.wall - 30s}), "was sampled less often");
}

TEST_CASE_FIXTURE(Stored, "what a process did as another user is forgotten") {
  owner_id = 0;
  put(1, {"read_key"});
  wait_for_lock(2, "g_key", 1);
  pass(3);
  owner_id = 1000;
  threads.clear();
  put(1, {"serve"});
  pass(1);
  CHECK_FALSE(has(render::json(read()), "read_key"));
  CHECK(store.contention(now).holders.empty());
}

TEST_CASE_FIXTURE(Stored, "memory stays within its share while threads, stacks and tasks churn") {
  most_bytes = history::memory_share(256);
  const auto heap = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  const std::size_t heap_before = heap();
  int serial = 0;
  const auto churn = [&](int seconds) {
    for (int second = 0; second < seconds; ++second) {
      threads.clear();
      for (int i = 0; i < 4; ++i) {
        const std::string number = std::to_string(++serial);
        put(2 * serial, {"a_function_of_its_own_" + number, "main"}).task = "a label of its own " + number;
        wait_for_lock(2 * serial + 1, "g_" + number, 2 * serial);
      }
      pass(1);
    }
  };
  SUBCASE("alone") {
    for (int round = 0; round < 8; ++round) {
      churn(50);
      CHECK(store.bytes() <= most_bytes);
      if (!sanitized) CHECK(heap() <= heap_before + most_bytes + most_bytes / 8);
    }
    CHECK_HAS(text(), "To stay within its memory, the history goes back only");
    double delay = 0;
    for (const model::HolderCost& holder : store.contention(now).holders) delay += holder.delay_seconds;
    CHECK(delay == doctest::Approx(399 * 4));
  }
  SUBCASE("while it is read") {
    std::atomic<bool> done = false;
    const history::Now first = now;
    std::thread reader([&] {
      for (; !done; store.contention(first)) {
        const model::History history = store.read({}, first);
        for (const model::Activity& activity : history.activities)
          REQUIRE(activity.stack < history.stacks.size());
      }
    });
    churn(200);
    done = true;
    reader.join();
    churn(1);
    CHECK(store.bytes() <= most_bytes);
  }
}

TEST_CASE_FIXTURE(Stored, "an incident's minute before is read back whole, and a damaged one is refused") {
  put(1, {"flush"}).task = "flush \x1b[31m";
  wait_for_lock(2, "g_log", 1);
  pass(3);
  const model::Incident incident{.entry = {.id = "a", .time = start}, .lead_up = read()};
  std::string json = render::json(incident);
  const auto back = std::get<model::Incident>(render::parse_json(json));
  CHECK(render::json(back) == json);
  const std::string shown = render::incident(back, render::Format::text);
  CHECK_HAS(shown, "16:00:00 to 16:00:03: worker-2 (2) waited for g_log");
  CHECK_HAS(shown, "The threads in the last sample\n  worker-1 (1) WAITING, in task \"flush \\x1b[31m\"");

  SUBCASE("a span's activity") { json.replace(json.find("[0,3000,1]"), 10, "[0,3000,2]"); }
  SUBCASE("a span's end") { json.replace(json.find("[0,3000,1]"), 10, "[0,9999999999999999999,1]"); }
  SUBCASE("an activity's stack") { json.replace(json.find("\"stack\":1"), 9, "\"stack\":2"); }
  CHECK_THROWS_AS(render::parse_json(json), std::runtime_error);
}

TEST_CASE("a time is an age, or a date in any zone") {
  const model::Time now = model::time_from_text("2026-12-25T16:00:00.000Z").value();
  for (const char* text :
       {"5m", " 300s\n", "-5m", "now-5m", "2026-12-25T15:55:00Z", "2026-12-25t15:55:00.0000001z",
        "2026-12-25 16:55:00+01:00", "2026-12-25T16:55:00 01:00", "2026-12-25T07:55:00,0-0800"}) {
    CHECK_MESSAGE(base::parse_moment(text, now) == now - 5min, text);
  }
  CHECK(base::parse_moment("2026-12-25T16:00:00.5Z", now) == now + 500ms);
  for (const char* text :
       {"5", "yesterday", "16:02", "2026-12-25", "2026-12-25T15:55:00", "2026-02-30T00:00:00Z",
        "2026-12-25T25:00:00Z", "2026-12-25T15:55:00.Z", "2026-12-25T15:55:00+1"}) {
    CHECK_THROWS_WITH_AS(base::parse_moment(text, now), doctest::Contains("such as 2026-12-25T16:00:00Z"),
                         std::invalid_argument);
  }
}

struct FakeWorkers : FakeProcess {
  FakeWorkers() {
    for (const pid_t id : {1, 2, 3}) start(id, "worker-" + std::to_string(id));
  }
};

TEST_CASE_FIXTURE(FakeWorkers, "only the threads that have run are sampled again") {
  SteppedWatch watch(pid, {.source = opener()});
  watch.pass(5);
  const int taken = stacks_taken;
  watch.pass(20);
  CHECK(stacks_taken == taken);
  watch.pass(20, [&] { wake(1); });
  CHECK(stacks_taken == taken + 20);
  CHECK(watch.read().threads.at(1).spans.size() == 1);
}

TEST_CASE_FIXTURE(FakeWorkers, "between sweeps, a busy thread's wait is followed only while it is young") {
  SteppedWatch watch(pid, {.source = opener()});
  const auto reads_between_sweeps = [&] {
    const int before = counts_read;
    watch.sampler.sample(watch.scanner.tracker(), false, watch.now.steady);
    watch.now.steady += 1s;
    watch.now.wall += 1s;
    return counts_read - before;
  };
  sync_file(1);
  watch.pass(3);
  CHECK(reads_between_sweeps() == 1);
  watch.pass(10);
  CHECK(reads_between_sweeps() == 0);
}

TEST_CASE_FIXTURE(FakeWorkers, "a history of 0 takes no samples") {
  SteppedWatch watch(pid, {.history = 0s, .source = opener()});
  watch.pass(1);
  CHECK(stacks_taken == 0);
  CHECK(watch.read().threads.empty());
}

TEST_CASE_FIXTURE(
    FakeWorkers,
    "past its share of a CPU it samples less often and says so, but still sees a lock hold threads up") {
  SteppedWatch watch(pid, {.source = opener()}, 0);
  const auto is_sampled = [&] {
    const int taken = stacks_taken;
    watch.pass(1, [&] { wake(3); });
    return stacks_taken > taken;
  };
  watch.pass(3);
  while (is_sampled()) {
  }
  watch.pass(5);
  const model::Time start_of_hiccup = watch.now.wall;
  hold(0, 3);
  wait_for(1, 0);
  watch.pass(3);
  park(1);
  watch.pass(5);
  const history::Query last{.since = start_of_hiccup - 5s};
  CHECK_HAS(watch.text(last), "worker-1 (1) waited for ");
  CHECK_HAS(watch.text(last), "was sampled less often");
  CHECK(watch.read(last).episodes.at(0).end == start_of_hiccup + 3s);
}

}  // namespace
}  // namespace threadvitals::test
