// What is learnt from made-up sightings. Real servers are in tests/system.
#include "observer/watch/inferred_pools.hpp"

#include <doctest/doctest.h>

#include <csignal>

namespace threadvitals::watch {
namespace {

using classify::WaitSite;

/// In the loop function 1, which has called it from `call`.
SharedSite site_in_loop(WaitSite::Kind kind, std::uint32_t call, bool timed = false,
                        std::uint64_t futex = 0) {
  return std::make_shared<WaitSite>(WaitSite{.kind = kind,
                                             .timed = timed,
                                             .is_whole = true,
                                             .stack = call,
                                             .entry = {{1, call}},
                                             .futex = futex,
                                             .listeners = {kind == WaitSite::Kind::for_work ? 7U : 0U},
                                             .group = "http"});
}

const SharedSite for_task = site_in_loop(WaitSite::Kind::on_futex, 10, false, 100);
const SharedSite for_connection = site_in_loop(WaitSite::Kind::on_futex, 11, false, 101);
const SharedSite on_backend = site_in_loop(WaitSite::Kind::at_work, 12);
const SharedSite accepting = site_in_loop(WaitSite::Kind::for_work, 13);
const SharedSite on_pipe = site_in_loop(WaitSite::Kind::on_descriptor, 14);

struct MadeUpService {
  using Sites = std::vector<SharedSite>;
  enum Motion { still, moving };

  /// Its threads are at these sites for that many seconds.
  void pass(int seconds, const Sites& sites, Motion motion = still) {
    for (int second = 0; second < seconds; ++second) {
      runs += motion == moving ? 1 : 0;
      InferredPools::Look look{.pid = 1, .name = "shop", .group = "shop"};
      for (const SharedSite& site : sites) {
        const int id = static_cast<int>(look.threads.size()) + 2;
        look.threads.push_back({.id = id,
                                .site = site,
                                .is_declared = is_declared,
                                .run_count = runs,
                                .stack_pointer = depth,
                                .since = now});
      }
      pools.update(std::move(look));
      if (!listeners.empty() && !is_reading_old) listener().read_at = now;
      pools.tick(1, listeners, {}, now += std::chrono::seconds(1));
    }
  }

  std::vector<model::Pool> all(std::vector<model::Pool> declared = {}) {
    pools.add_to(declared, now);
    return declared;
  }
  /// "active/threads", or "none".
  std::string figures() {
    const std::vector<model::Pool> found = all();
    if (found.empty()) return "none";
    return std::to_string(found.at(0).active) + '/' + std::to_string(found.at(0).threads);
  }
  model::Listener& listener() { return listeners.at(0); }

  InferredPools pools;
  std::vector<model::Listener> listeners{{.name = "127.0.0.1:80", .port = 80, .inodes = {7}}};
  base::Clock::time_point now = base::Clock::now();
  std::uint64_t runs = 1;
  std::uint64_t depth = 0;
  bool is_declared = false;
  bool is_reading_old = false;
};

TEST_CASE_FIXTURE(MadeUpService, "threads that wait while no client is connected are a pool at rest") {
  pass(3, {for_task, for_task, for_task});
  CHECK(figures() == "0/3");
  listener().has_clients = true;
  pass(5, {for_task, for_connection, for_connection});
  CHECK(figures() == "2/3");
  CHECK(all().at(0).saturated_seconds == 0);
  pass(11, {on_backend, for_connection, for_connection});
  CHECK(all().at(0).saturated_seconds == doctest::Approx(10));
  CHECK(all().at(0).busy_seconds == doctest::Approx(5 * 2 + 10 * 3));
  CHECK(all({{.name = "http"}}).at(1).name == "http-2");
}

TEST_CASE_FIXTURE(MadeUpService, "a hang is not learnt as rest") {
  SUBCASE("clients wait") {
    listener().has_clients = true;
    listener().untouched = {.connections = 5};
    pass(20, {for_connection, for_connection}, moving);
  }
  SUBCASE("each worker has a client") {
    listener().has_clients = true;
    pass(20, {for_connection, for_connection});
  }
  SUBCASE("it has no listener, and its workers keep timing out") {
    listeners.clear();
    const SharedSite retrying = site_in_loop(WaitSite::Kind::on_futex, 11, true, 101);
    pass(20, {retrying, retrying}, moving);
  }
  CHECK(figures() == "none");
}

TEST_CASE_FIXTURE(MadeUpService, "an old reading without clients does not make a new wait a resting place") {
  SharedSite rest = for_task, hang = for_connection;
  SUBCASE("the stacks differ") {}
  SUBCASE("only their depths differ") {
    rest = hang = std::make_shared<WaitSite>(WaitSite{.kind = WaitSite::Kind::on_futex, .group = "http"});
  }
  depth = 1000;
  pass(2, Sites(4, rest));
  CHECK(figures() == "0/4");
  is_reading_old = true;
  depth = 900;
  ++runs;
  pass(4, Sites(4, hang));
  is_reading_old = false;
  listener().untouched = {.connections = 8};
  pass(5, Sites(4, hang));
  CHECK(figures() == "4/4");
}

TEST_CASE_FIXTURE(MadeUpService, "a quiet pool is learnt from a reading that comes seconds later") {
  is_reading_old = true;
  pass(1, {for_task, for_task});
  for (int second = 0; second < 8; ++second) {
    if (second == 4) listener().read_at = now;
    pools.tick(1, listeners, {}, now += std::chrono::seconds(1));
  }
  CHECK(figures() == "0/2");
}

TEST_CASE_FIXTURE(MadeUpService, "a hang does not become rest when its clients give up") {
  listener().has_clients = true;
  pass(5, Sites(4, for_task), moving);
  ++runs;
  pass(5, Sites(4, for_connection));
  listener().has_clients = false;
  pass(5, Sites(4, for_connection));
  CHECK(figures() == "4/4");
}

TEST_CASE_FIXTURE(MadeUpService, "a wait inside a task gives way to better evidence of rest") {
  listener().has_clients = true;
  pass(5, {for_connection, for_connection}, moving);
  pass(3, {for_task, for_task}, moving);
  listener().has_clients = false;
  pass(3, {for_task, for_task});
  listener().has_clients = true;
  pass(20, {for_connection, for_task}, moving);
  pass(20, {for_connection, for_connection}, moving);
  CHECK(figures() == "2/2");
}

TEST_CASE_FIXTURE(MadeUpService, "a leader and its followers are all at rest") {
  SUBCASE("the leader listens") { pass(4, {accepting, for_task, for_task}); }
  SUBCASE("the leader reads a pipe") {
    listeners.clear();
    pass(6, {on_pipe, for_task, for_task}, moving);
  }
  CHECK(figures() == "0/3");
}

TEST_CASE_FIXTURE(MadeUpService, "workers that accept for themselves are active on any condition") {
  pass(2, {accepting, accepting, accepting});
  pass(20, {accepting, for_connection, for_connection}, moving);
  CHECK(figures() == "2/3");
  listener().unaccepted = {.connections = 4, .oldest_seconds = 2};
  pass(1, {for_connection, for_connection, for_connection});
  CHECK(all().at(0).queued == 4);
  CHECK(all().at(0).oldest_queued_seconds == 2);
}

TEST_CASE_FIXTURE(MadeUpService, "a loop that is away from its listener is active, also with no clients") {
  pass(2, {accepting});
  pass(20, {for_connection}, moving);
  CHECK(figures() == "1/1");
}

TEST_CASE_FIXTURE(MadeUpService, "a main thread that takes turns with another at one loop is at rest") {
  for (int turn = 0; turn < 3; ++turn) {
    const bool main_leads = turn % 2 == 0;
    pools.update({1,
                  true,
                  "shop",
                  "shop",
                  {{.id = 1, .site = main_leads ? accepting : for_task},
                   {.id = 2, .site = main_leads ? for_task : accepting}}});
    pools.tick(1, listeners, {}, now += std::chrono::seconds(1));
    for (const model::Pool& pool : all()) CHECK(pool.active == 0);
  }
  CHECK(all().size() == 2);
}

TEST_CASE_FIXTURE(MadeUpService, "housekeepers that alternate are no pool") {
  for (int round = 0; round < 10; ++round) {
    const std::uint32_t call = 20 + round % 2;
    pass(4,
         {site_in_loop(WaitSite::Kind::on_futex, call, true, call),
          site_in_loop(WaitSite::Kind::on_futex, call, true, call + 2)},
         moving);
  }
  CHECK(figures() == "none");
}

TEST_CASE_FIXTURE(MadeUpService,
                  "a worker that starts at first need joins its pool, and a declared one does not") {
  pass(3, {for_task, for_task});
  pass(1, {for_task, for_task, on_backend});
  CHECK(figures() == "1/3");
  pass(1, {for_task, for_task});
  CHECK(all().at(0).largest == 3);
  is_declared = true;
  pass(1, {for_task, for_task});
  CHECK(figures() == "none");
}

TEST_CASE_FIXTURE(MadeUpService, "only a worker process that is killed alone is a death") {
  const auto start = [&](pid_t pid) {
    pools.update({pid, false, "shop", "shop", {{.id = pid, .site = accepting}}});
  };
  pass(1, {});
  for (const pid_t pid : {10, 11, 12, 13}) start(pid);
  pass(2, {});
  pools.remove(10, SIGTERM, now);
  pass(1, {});
  pools.remove(11, SIGSEGV, now);
  pass(2, {});
  CHECK(pools.take_deaths().at(0).signal == SIGSEGV);
  CHECK(all().at(0).replacements == 0);
  start(14);
  pass(1, {});
  CHECK(all().at(0).replacements == 1);

  pools.remove(12, SIGKILL, now);
  pools.remove(1, SIGKILL, now);
  pass(2, {});
  CHECK(pools.take_deaths().empty());
  CHECK(all().at(0).deaths.signal == 1);
}

TEST_CASE_FIXTURE(MadeUpService, "every death counts, also of all workers at once after a long quiet") {
  pass(1, {});
  for (pid_t pid = 10; pid < 60; ++pid)
    pools.update({pid, false, "shop", "shop", {{.id = pid, .site = accepting}}});
  pass(2, {});
  now += std::chrono::hours(1);
  for (pid_t pid = 10; pid < 60; ++pid) pools.remove(pid, SIGKILL, now);
  pass(5, {});
  CHECK(pools.take_deaths().size() == 50);
  CHECK(all().at(0).deaths.signal == 50);
}

}  // namespace
}  // namespace threadvitals::watch
