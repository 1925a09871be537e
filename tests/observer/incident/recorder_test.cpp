// What a capture may wait for, which incidents share one, and which goes first.
#include <doctest/doctest.h>

#include <set>

#include "observer/incident/hung_disk.hpp"
#include "observer/incident/recording.hpp"
#include "observer/render/format.hpp"
#include "observer/render/json.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {

using namespace std::chrono_literals;
using model::Kind;

TEST_CASE_FIXTURE(Recording, "a capture does not wait for the disk") {
  start();
  Gate disk;
  hung_disk = &disk;
  reporter->report(rejections_in({full_pool(1)}));
  disk.await(1);
  reporter->report(rejections_in({full_pool(2)}));
  CHECK(shop->captures_reach(2));
  // The store is searched for one from before the watch began.
  reporter->report(rejections_in({full_pool(3)}, std::chrono::system_clock::now() - 30s));
  CHECK(shop->captures_reach(3));
  disk.open();
  CHECK(kinds() == "exhaustion exhaustion exhaustion ");
  CHECK(shop->record().dump_failures == 0);
}

TEST_CASE_FIXTURE(Recording, "256 processes that fill together are captured by four threads") {
  storage.dump_directory.clear();
  start();
  Gate capturing;
  std::vector<std::shared_ptr<FakeSubject>> jobs;
  for (int pid = 1; pid <= 256; ++pid) {
    jobs.push_back(std::make_shared<FakeSubject>("job" + std::to_string(pid), pid, 10min));
    jobs.back()->next_capture_waits_at = &capturing;
    FakeWatch(jobs.back(), *recorder, log).report(rejections_in({full_pool(1)}));
  }
  capturing.await(4);
  CHECK(std::ranges::count_if(jobs, [](const auto& job) { return job->next_capture_waits_at == nullptr; }) ==
        4);
  capturing.open();
  finish();
  CHECK(store->list().size() == 256);
}

TEST_CASE_FIXTURE(Recording, "captures that hang hold up no other, and not the recorder's end") {
  options.capture_patience = 1ms;
  start();
  static Gate mount;
  std::vector<std::weak_ptr<FakeSubject>> jobs;
  for (int pid = 1; pid <= 6; ++pid) {
    const auto job = std::make_shared<FakeSubject>("job" + std::to_string(pid), pid, 10min);
    job->next_capture_waits_at = &mount;
    FakeWatch(job, *recorder, log).report(rejections_in({full_pool(1)}));
    jobs.push_back(job);
  }
  reporter->report({}, std::vector{finding_of(Kind::deadlock, 7)});
  CHECK(eventually([&] {
    recorder->retry();
    return store->list().size() == 1;
  }));
  mount.await(6);
  CHECK(kinds() == "deadlock ");
  CHECK(eventually([&] { return lines.count("Cannot record an incident: its capture hangs") == 6; }));
  mount.open();
  CHECK(eventually([&] { return std::ranges::all_of(jobs, [](const auto& job) { return job.expired(); }); }));
}

TEST_CASE_FIXTURE(Recording, "the requests that wait together share a capture") {
  start();
  Gate capturing;
  shop->next_capture_waits_at = &capturing;
  reporter->report(rejections_in({full_pool(1)}));
  capturing.await(1);
  for (std::uint64_t id = 2; id <= 4; ++id) reporter->report(rejections_in({full_pool(id)}));
  capturing.open();
  finish();
  CHECK(store->list().size() == 4);
  CHECK(shop->captures() == 2);
}

TEST_CASE_FIXTURE(Recording, "a deadlock that is found during a capture which shows it shares that capture") {
  start();
  Gate capturing;
  shop->next_capture_waits_at = &capturing;
  shop->show({finding_of(Kind::deadlock, 0)});
  reporter->report(rejections_in({full_pool(1)}));
  capturing.await(1);
  reporter->report({}, std::vector{finding_of(Kind::deadlock, 0)});
  capturing.open();
  CHECK(kinds() == "exhaustion deadlock ");
  CHECK(shop->captures() == 1);
  REQUIRE(incidents_reach(2));
  CHECK(lines.text().find("] deadlock") < lines.text().find("] Pool pool1"));
}

TEST_CASE_FIXTURE(Recording, "a deadlock overtakes the incidents that wait for the disk") {
  start();
  Gate disk;
  hung_disk = &disk;
  reporter->report(rejections_in({full_pool(1), full_pool(2)}));
  disk.await(1);
  reporter->report({}, std::vector{finding_of(Kind::deadlock, 7)});
  // The third capture begins only once the second has been handed on.
  CHECK(shop->captures_reach(2));
  reporter->report(rejections_in({full_pool(3)}));
  CHECK(shop->captures_reach(3));
  disk.open();
  finish();
  REQUIRE(incidents_reach(4));
  CHECK(lines.text().find("] deadlock") < lines.text().find("] Pool pool2"));
}

TEST_CASE_FIXTURE(Recording,
                  "neither the wait for a pool's new threads nor the second look delays a capture") {
  options.worker_start_patience = options.second_look_after = 1h;
  start();
  model::Pool starting = full_pool(1);
  starting.workers[0].namespace_thread_id = 0;
  shop->show({}, {starting, full_pool(2), full_pool(3)});
  reporter->report(rejections_in({starting}));
  reporter->report(rejections_in({full_pool(2)}));
  CHECK(shop->captures_reach(1));
  reporter->report(rejections_in({full_pool(3)}));
  CHECK(shop->captures_reach(2));
  shop->show({}, {full_pool(1)});
  CHECK(shop->captures_reach(3));
  CHECK(kinds() == "exhaustion exhaustion exhaustion ");
  CHECK(store->find(store->list().at(0).id)->stillness.value().thread_ids == std::vector{4100});
}

TEST_CASE_FIXTURE(Recording, "1,000 pools are exhausted as a deadlock forms") {
  std::vector<model::Pool> pools;
  for (std::uint64_t id = 1; id <= 1000; ++id) pools.push_back(full_pool(id));
  shop->show({finding_of(Kind::deadlock, 7)});
  start();
  Gate disk;
  hung_disk = &disk;
  // Half of them at once, and the others one by one while the disk is busy. The watch loop has not found
  // the deadlock yet.
  reporter->report(rejections_in({pools.begin(), pools.begin() + 500}));
  disk.await(1);
  for (std::size_t i = 500; i < 1000; ++i) {
    reporter->report(rejections_in({pools[i]}));
    if (i < 516) CHECK(shop->captures_reach(i - 498));
  }
  // This is captured after all those have been seen to.
  model::PoolEvents death;
  death.deaths.push_back({.time = std::chrono::system_clock::now(), .pool = "pool1"});
  reporter->report(std::move(death));
  CHECK(shop->captures_reach(18));
  disk.open();
  reporter->report({}, std::vector{finding_of(Kind::deadlock, 7)});
  finish();

  CHECK(shop->captures() == 18);
  CHECK(shop->record().dump_failures == 0);
  REQUIRE(incidents_reach(34));
  const std::string text = lines.text();
  CHECK(text.substr(text.find("] ", text.find("Incident in "))).starts_with("] deadlock"));
  std::set<std::string> named;
  for (const model::IncidentEntry& entry : store->list()) {
    const auto incident = store->find(entry.id);
    for (const model::Finding& finding : incident->dump.findings) {
      if (finding.kind == Kind::exhaustion) named.insert(finding.pool);
    }
  }
  CHECK(named.size() == 1000);
}

TEST_CASE_FIXTURE(Recording, "a capture that fails still makes an incident, and is counted") {
  start();
  shop->unreadable = true;
  reporter->report(rejections_in({full_pool(1)}));
  CHECK(kinds() == "exhaustion ");
  CHECK(store->find(store->list().at(0).id)->dump.snapshot.notes ==
        std::vector<std::string>{"There are no stacks: permission denied"});
  CHECK(shop->record().dump_failures == 1);
}

TEST_CASE_FIXTURE(Recording, "stacks that come late do not make a short burst") {
  start();
  model::Pool drained = full_pool(1);
  drained.active = 0;
  shop->show({}, {drained});
  reporter->report(rejections_in({full_pool(1)}, std::chrono::system_clock::now() - 3s));
  finish();
  CHECK_HAS(store->list().at(0).summary,
            "Pool pool1 was exhausted, and had drained by the time of the dump, ");
}

TEST_CASE_FIXTURE(Recording, "an incident says which process it was of") {
  start();
  reporter->report({}, std::vector{finding_of(Kind::deadlock, 7)});
  start();
  REQUIRE(eventually([&] { return store->list().size() == 1; }));
  CHECK_HAS(render::incidents_json(store->list()),
            R"("pid":4100,"processStartTime":"1970-01-02T00:00:00.000Z")");
  const std::string text = render::incident(*store->find(store->list().at(0).id), render::Format::text);
  CHECK_HAS(text, "shop (pid 4100)");
  CHECK_HAS(text, "The process started at 1970-01-02T00:00:00.000Z");
  REQUIRE(incidents_reach(1));
  CHECK_HAS(lines.text(), "Incident in shop: [pid 4100, started 1970-01-02T00:00:00.000Z] deadlock. ");
}

TEST_CASE_FIXTURE(Recording,
                  "after a restart an old event is skipped only if that very process has its incident") {
  const model::PoolEvents old = rejections_in({full_pool(1)}, std::chrono::system_clock::now() - 30s);
  start();
  reporter->report(old);
  finish();

  std::string expected = "exhaustion exhaustion ";
  SUBCASE("the same process") {
    shop = std::make_shared<FakeSubject>("shop", 4100, 10min);
    expected = "exhaustion ";
  }
  SUBCASE("another process has taken its name") { shop = std::make_shared<FakeSubject>("shop", 4200, 10min); }
  SUBCASE("another has taken its name and its id") {
    shop = std::make_shared<FakeSubject>("shop", 4100, 10min);
    shop->started += 1min;
  }
  start();
  REQUIRE(eventually([&] { return store->list().size() == 1; }));
  reporter->report(old);
  CHECK(kinds() == expected);
}

}  // namespace threadvitals::test
