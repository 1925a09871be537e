// When an incident's alert fires and ends, under a made-up clock.
#include <doctest/doctest.h>

#include "observer/notify/open_alerts.hpp"
#include "support/contains.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

using namespace std::chrono_literals;

struct AlertTimeline {
  void add(model::Kind kind, const std::string& pool = "orders") {
    alerts.add({.id = "1-id", .kind = kind, .process = "shop", .pool = pool, .time = wall(), .pid = 7}, "",
               now);
  }
  model::Time wall() const { return model::Time(now.time_since_epoch()); }

  void look(notify::Change change = notify::Change::look) {
    alerts.follow("shop", holding, change, now, wall());
  }
  void hold(model::Finding finding, int pid = 7) { holding = {{std::move(finding), pid}}; }
  void end_process(notify::Change change) {
    holding.clear();
    look(change);
  }

  /// Does each second what the watch and the notifier do. Returns a letter for each post: firing, or resolved
  /// by Alertmanager's clock.
  std::string pass(std::chrono::seconds time) {
    std::string posts;
    for (const auto end = now + time; now < end; now += 1s) {
      look();
      for (const notify::Alert& alert : alerts.take_due(now, wall()))
        posts += alert.ends_at > wall() - ahead ? 'F' : 'R';
      alerts.settle(is_up, now);
    }
    return posts;
  }

  notify::OpenAlerts alerts{10min};
  base::Clock::time_point now{100h};
  std::vector<model::HeldFinding> holding;
  bool is_up = true;
  /// Our clock, against Alertmanager's.
  std::chrono::milliseconds ahead{20};
};

}  // namespace

TEST_CASE_FIXTURE(AlertTimeline, "alerts: one fires while its finding holds, and is then resolved") {
  add(model::Kind::stall, "");
  CHECK(pass(10s) == "F");
  hold({.kind = model::Kind::stall, .pool = "orders"});
  CHECK(pass(20min) == std::string(20, 'F'));
  SUBCASE("the finding ends") { holding.clear(); }
  SUBCASE("the process dies") { end_process(notify::Change::death); }
  SUBCASE("the observer lets go of it, as it does when it stops") {
    end_process(notify::Change::unwatched);
    CHECK_FALSE(has(pass(27s), "R"));
  }
  CHECK(pass(5s) == "R");
  CHECK(pass(4min) == "RRRRRRR");
  CHECK(alerts.empty());
}

TEST_CASE_FIXTURE(AlertTimeline, "alerts: what held as its incident was stored needs no further look") {
  hold({.kind = model::Kind::stall});
  look();
  add(model::Kind::stall, "");
  SUBCASE("to be seen to clear") {
    holding.clear();
    CHECK(pass(5s) == "FR");
  }
  SUBCASE("to go on firing") {
    for (int minute = 0; minute < 5; ++minute, now += 1min) {
      CHECK(alerts.take_due(now, wall()).at(0).ends_at > wall());
      alerts.settle(true, now);
    }
  }
}

TEST_CASE_FIXTURE(AlertTimeline, "alerts: a short stall is resolved in time, though our clock is ahead") {
  ahead = 10s;
  add(model::Kind::stall, "");
  hold({.kind = model::Kind::stall});
  CHECK(pass(6s) == "F");
  holding.clear();
  // Alertmanager pages after a `group_wait` of 30 s.
  CHECK(pass(20s) == "FFR");
}

TEST_CASE_FIXTURE(AlertTimeline, "alerts: what is over at once fires for long enough to be noticed") {
  SUBCASE("a burst") {
    add(model::Kind::exhaustion);
    CHECK(pass(59s) == "F");
    CHECK(pass(5s) == "R");
  }
  SUBCASE("bursts that go on") {
    add(model::Kind::exhaustion);
    for (int burst = 0; burst < 10; ++burst) {
      CHECK_FALSE(has(pass(20s), "R"));
      alerts.note_rejection("shop", "orders", now);
    }
    CHECK(pass(1min).ends_with('R'));
  }
  SUBCASE("an exit, which outlasts its sender") {
    add(model::Kind::unclean_exit, "");
    CHECK(alerts.take_due(now, wall()).at(0).ends_at == wall() + 10min);
    CHECK(pass(10min + 1s) == std::string(10, 'F') + 'R');
  }
}

TEST_CASE_FIXTURE(AlertTimeline, "alerts: a hang that a restart ends is noticed, and so is its return") {
  add(model::Kind::deadlock, "");
  hold({.kind = model::Kind::deadlock});
  CHECK(pass(5s) == "F");
  end_process(notify::Change::death);
  CHECK(pass(50s).empty());
  CHECK(pass(6s) == "R");

  // The rate limit allows no new incident yet.
  hold({.kind = model::Kind::deadlock, .summary = "Another cycle"}, 8);
  look();
  const std::string json = notify::alerts_json(alerts.take_due(now, wall()), {.url = "http://web:1"});
  CHECK_HAS(json, "Another cycle");
  CHECK_HAS(json, "pid 8");
  CHECK_FALSE(has(json, "1-id"));
  holding.clear();
  CHECK(pass(10min).ends_with('R'));
  CHECK(alerts.empty());
}

TEST_CASE_FIXTURE(AlertTimeline, "alerts: an Alertmanager that is down is waited for, within bounds") {
  is_up = false;
  add(model::Kind::exhaustion);
  pass(10min);
  CHECK(alerts.counts["shop"].failed == 600);
  SUBCASE("it comes back") {
    is_up = true;
    CHECK(pass(61s) == "FR");
    CHECK(alerts.counts["shop"].sent == 2);
    pass(4min);
  }
  SUBCASE("it does not") {
    pass(6min);
    CHECK(alerts.counts["shop"].dropped == 1);
  }
  CHECK(alerts.empty());
}

TEST_CASE_FIXTURE(AlertTimeline, "alerts: a flood does not push out a deadlock") {
  add(model::Kind::deadlock, "");
  for (int pool = 0; pool < 300; ++pool) add(model::Kind::exhaustion, std::to_string(pool));
  const std::vector<notify::Alert> due = alerts.take_due(now, wall());
  CHECK(due.size() == 256);
  CHECK(alerts.counts["shop"].dropped == 45);
  CHECK_HAS(notify::alerts_json(due, {}), "ThreadvitalsDeadlock");
}

TEST_CASE("alerts: each kind has the name, severity and runbook of a shipped rule") {
  const std::string rules = whole_file(THREADVITALS_SOURCE_DIR "/deploy/prometheus/alerts.yml");
  for (const model::Kind kind : model::all_kinds) {
    const notify::Alert alert{.incident = {.kind = kind, .process = "sh\xffop", .pool = "orders"}};
    const std::string json = notify::alerts_json({&alert, 1}, {});
    const auto value_of = [&](const std::string& name) {
      const std::size_t start = json.find('"' + name + "\":\"") + name.size() + 4;
      return json.substr(start, json.find('"', start) - start);
    };
    const std::size_t start = rules.find("- alert: " + value_of("alertname") + '\n');
    REQUIRE(start != std::string::npos);
    const std::string rule = rules.substr(start, rules.find("\n\n", start) - start);
    CHECK_HAS(rule, "severity: " + value_of("severity"));
    CHECK_HAS(rule, "runbook: " + value_of("runbook"));
    CHECK(has(rule, "$labels.pool") == has(json, "\"pool\":"));
  }
}

TEST_CASE("alerts: labels are read as people write them") {
  CHECK(notify::parse_labels(" job = shop, instance=\"web-7:10074\",\r") ==
        notify::Labels{{"instance", "web-7:10074"}, {"job", "shop"}});
  for (const char* text : {"job", "job=", "my-job=shop", "1st=x", "pool=orders"})
    CHECK_THROWS_AS(notify::parse_labels(text), std::invalid_argument);
}

}  // namespace threadvitals::test
