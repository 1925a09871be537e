// Which findings get an incident: one for as long as a finding lasts, and one for a hang.
#include <doctest/doctest.h>

#include "observer/incident/recording.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {
namespace {

using model::Kind;

/// With no dump interval, so that only the rules for findings hold an incident back.
struct Reporting : Recording {
  Reporting() {
    shop = std::make_shared<FakeSubject>("shop", 4100, std::chrono::milliseconds(0));
    start();
  }

  /// One round of the watch loop, in which a capture shows the same.
  void tick(const std::vector<model::Finding>& findings, const std::vector<model::Pool>& pools = {}) {
    shop->show(findings, pools);
    reporter->report(pools, findings);
  }

  model::Finding deadlock = finding_of(Kind::deadlock, 7);
  model::Finding starvation = finding_of(Kind::starvation, 7, "pool1");
  model::Finding stuck = finding_of(Kind::stuck_task, 7, "pool1");
  model::Finding exhaustion = finding_of(Kind::exhaustion, 7, "pool1");
};

}  // namespace

TEST_CASE_FIXTURE(Reporting, "a finding is one incident while it lasts, and another when it comes back") {
  stuck.root_thread_id = 0;
  for (int second = 0; second < 3; ++second) tick({stuck});
  REQUIRE(incidents_reach(1));
  tick({});
  tick({stuck});
  CHECK(kinds() == "stuck_task stuck_task ");
}

TEST_CASE_FIXTURE(Reporting, "a further stuck task in a pool is a new incident") {
  stuck.root_thread_id = 0;
  model::Pool pool = full_pool(1);
  pool.stuck_after_seconds = 1;
  pool.workers[0].task->seconds = 2;
  tick({stuck}, {pool});
  REQUIRE(incidents_reach(1));
  tick({stuck}, {pool});
  ++pool.workers[0].task->serial;
  tick({stuck}, {pool});
  CHECK(kinds() == "stuck_task stuck_task ");
}

TEST_CASE_FIXTURE(Reporting, "a task that stays stuck does not hide the next one in its pool") {
  model::Pool pool = full_pool(1);
  pool.stuck_after_seconds = 1;
  pool.workers[0].task->seconds = 2;
  tick({stuck}, {pool});
  REQUIRE(incidents_reach(1));
  pool.workers.push_back({2, pool.workers[0].task});
  for (int second = 0; second < 3; ++second) tick({stuck}, {pool});
  CHECK(kinds() == "stuck_task stuck_task ");
}

TEST_CASE_FIXTURE(Reporting,
                  "the findings of one moment that share a root are one incident, led by the gravest") {
  const std::vector findings{exhaustion, stuck, starvation, deadlock,
                             finding_of(Kind::stuck_task, 8, "pool2")};
  shop->show(findings, {full_pool(1)});
  reporter->report({}, findings, rejections_in({full_pool(1)}));
  CHECK(kinds() == "deadlock stuck_task ");
  CHECK(store->list().at(0).pool == "pool2");
  CHECK(store->find(store->list().at(1).id)->dump.findings.at(0).kind == Kind::deadlock);
  CHECK(store->find(store->list().at(1).id)->dump.findings.size() == 5);
  CHECK(shop->captures() == 1);
}

TEST_CASE_FIXTURE(Reporting, "a hang has another incident only when it gets graver") {
  tick({stuck});
  REQUIRE(incidents_reach(1));
  tick({stuck, finding_of(Kind::stuck_task, 7, "pool2")});
  tick({stuck, deadlock});
  REQUIRE(incidents_reach(2));
  tick({stuck, deadlock, starvation, exhaustion}, {full_pool(1)});
  reporter->report(rejections_in({full_pool(1)}));
  CHECK(kinds() == "stuck_task deadlock ");
  CHECK(eventually([&] { return lines.count("Thread pool is EXHAUSTED!") == 1; }));
}

TEST_CASE_FIXTURE(Reporting,
                  "of two pools that one hang exhausts, only the first has an incident each interval") {
  const std::vector pools{full_pool(1), full_pool(2)};
  tick({exhaustion, finding_of(Kind::exhaustion, 7, "pool2")}, pools);
  reporter->report(rejections_in(pools));
  REQUIRE(incidents_reach(1));
  reporter->report(rejections_in(pools));
  CHECK(kinds() == "exhaustion exhaustion ");
  for (const model::IncidentEntry& entry : store->list()) CHECK(entry.pool == "pool1");
}

TEST_CASE_FIXTURE(Reporting, "once a hang has ended, its root can have a lesser incident") {
  tick({starvation});
  REQUIRE(incidents_reach(1));
  tick({starvation});
  tick({});
  tick({stuck});
  CHECK(kinds() == "starvation stuck_task ");
}

TEST_CASE_FIXTURE(Reporting, "a root that only the capture shows counts too") {
  tick({deadlock});
  REQUIRE(incidents_reach(1));
  shop->show({deadlock, stuck});
  stuck.root_thread_id = 0;
  reporter->report({}, std::vector{deadlock, stuck});
  CHECK(kinds() == "deadlock ");
  CHECK(shop->captures() == 2);
}

TEST_CASE_FIXTURE(Reporting,
                  "a deadlock that a capture shows first is not recorded again when the sweep finds it") {
  deadlock.root_thread_id = 0;
  shop->show({deadlock});
  reporter->report(rejections_in({full_pool(1)}));
  REQUIRE(incidents_reach(2));
  for (int second = 0; second < 15; ++second) reporter->report({}, {});
  tick({deadlock});
  CHECK(kinds() == "exhaustion deadlock ");
}

TEST_CASE_FIXTURE(Reporting, "one stuck task among many workers does not hide their pool's exhaustion") {
  stuck.thread_ids = {1};
  tick({stuck});
  REQUIRE(incidents_reach(1));
  model::Pool pool = full_pool(1);
  pool.threads = pool.active = 8;
  shop->show({stuck}, {pool});
  reporter->report(rejections_in({pool}));
  CHECK(kinds() == "stuck_task exhaustion ");
}

TEST_CASE_FIXTURE(Recording, "a deadlock that its interval holds back is logged once") {
  start();
  reporter->report({}, std::vector{finding_of(Kind::deadlock, 7)});
  for (int second = 0; second < 3; ++second) reporter->report({}, std::vector{finding_of(Kind::deadlock, 8)});
  CHECK(kinds() == "deadlock ");
  REQUIRE(incidents_reach(1));
  CHECK(lines.count("Its incident waits for the end of the dump interval") == 1);
}

TEST_CASE_FIXTURE(Reporting, "a hang that six processes of a service show is one incident, of the first") {
  const std::vector stall{finding_of(Kind::stall, 7)};
  for (int second = 0; second < 3; ++second) {
    for (int pid = 1; pid <= 6; ++pid) {
      reporter->process = std::make_shared<FakeSubject>(*shop, pid);
      reporter->process->show(stall);
      // The first recovers, while the others still wait.
      reporter->report({}, second > 0 && pid == 1 ? std::vector<model::Finding>() : stall);
    }
  }
  CHECK(kinds() == "stall ");
  CHECK(store->list().at(0).pid == 1);
  CHECK(shop->captures() == 1);
}

TEST_CASE_FIXTURE(Recording, "a process that dies with a task running has an incident without a capture") {
  start();
  shop->show({}, {full_pool(1)});
  reporter->reporter.report_death(shop, std::nullopt);
  CHECK(kinds() == "unclean_exit ");
  CHECK(shop->captures() == 0);
}

}  // namespace threadvitals::test
