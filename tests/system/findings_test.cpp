#include <list>

#include "observer/render/format.hpp"
#include "observer/watch/scanner.hpp"
#include "support/contains.hpp"
#include "support/http_client.hpp"
#include "support/requirement.hpp"
#include "system/ailing.hpp"

namespace threadvitals::test {
namespace {

using model::Kind;

struct Expectation {
  const char* scenario;
  Kind kind;
  /// In the summary always, and only where the program has its symbols.
  const char* always;
  const char* named;
};

constexpr Expectation expectations[] = {
    {"mutex_cycle", Kind::deadlock, "with 1 thread behind it",
     "waits for g_savings under bank::transfer, held by right"},
    {"rwlock_cycle", Kind::deadlock, "Deadlock of 2 threads",
     "waits for g_index under bank::transfer, held by left"},
    {"join_cycle", Kind::deadlock, " joins ", "waits for g_checking under bank::audit"},
    {"self_lock", Kind::deadlock, "held by itself", "waits for g_checking under bank::audit"},
    {"abandoned_lock", Kind::abandoned_lock, "which has exited: left (", "Lock g_checking"},
    {"stuck_on_io", Kind::stuck_task, "waiting on I/O in recvfrom", "under Db::query"},
    {"starvation", Kind::starvation, "with 2 tasks queued, every worker (2)",
     "waits for a future under shop::checkout"},
    {"backlog", Kind::exhaustion, "its one worker is in recvfrom", "under Db::query"},
    {"worker_throws", Kind::worker_death, "exception std::out_of_range: no such cart", "task \"price cart\""},
    {"vanished_worker", Kind::worker_death, "its thread vanished", "died in task \"import\""},
};

/// All at once, since each takes a few scans.
void check_every_finding(const std::string& program, const std::vector<std::string>& launcher = {}) {
  std::list<Ailing> targets;
  Watching watching;
  for (const Expectation& expected : expectations) {
    watching.observer.attach(expected.scenario,
                             targets.emplace_back(expected.scenario, program, launcher).pid);
  }
  for (const Expectation& expected : expectations) {
    const std::string summary = watching.incident_of(expected.scenario, expected.kind).summary;
    CHECK_HAS(summary, expected.always);
    if (program == "ailing") CHECK_HAS(summary, expected.named);
    if (expected.kind == Kind::worker_death) continue;  // An event, not a condition that holds.
    CHECK(watching.status_of(expected.scenario).findings.at(0).kind == expected.kind);
  }
  // Waiting on I/O with work queued is no starvation.
  CHECK(watching.status_of("stuck_on_io").findings.size() == 1);
}

/// targets/ailing with its own Monitor.
struct SelfWatching {
  explicit SelfWatching(const std::string& scenario, const std::vector<std::string>& launcher = {})
      : child(ailing_command(launcher, "ailing", scenario),
              {"THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()}),
        url("http://127.0.0.1:" + child.read_line()) {}

  bool health_becomes(int status) const {
    return eventually([&] { return fetch(url + "/health").status == status; });
  }

  ScratchFolder folder;
  Child child;
  std::string url;
};

void check_own_findings(const std::vector<std::string>& launcher = {}) {
  std::list<SelfWatching> targets;
  for (const Expectation& expected : expectations) targets.emplace_back(expected.scenario, launcher);
  auto next = targets.begin();
  for (const Expectation& expected : expectations) {
    const auto target = next++;
    const std::string kind(model::name_of(expected.kind));
    INFO(kind);
    const auto is_logged = [&] { return has(target->child.errors(), '-' + kind + ".txt\n"); };
    REQUIRE_MESSAGE(eventually(is_logged), target->child.errors());
    CHECK_HAS(target->child.errors(), "Z warning threadvitals: Incident in ailing: ");
    CHECK_HAS(target->child.errors(), expected.named);
    if (expected.kind == Kind::worker_death) continue;
    CHECK_HAS(fetch(target->url + "/threaddump").body, "Findings\n  " + kind + ": ");
    // An incident's own dump can find it before the scan does, which /health goes by.
    CHECK(eventually([&] { return fetch(target->url + "/health?check=" + kind).status == 503; }));
    const bool fails_health = expected.kind == Kind::deadlock || expected.kind == Kind::starvation;
    CHECK(fetch(target->url + "/health").status == (fails_health ? 503 : 200));
  }
}

bool can_launch(std::vector<std::string> launcher) {
  launcher.emplace_back("true");
  const Outcome outcome = run(launcher);
  return available(outcome.status == 0, "no namespaces: " + outcome.err);
}

}  // namespace

TEST_CASE("each finding becomes an incident unasked") { check_every_finding("ailing"); }

TEST_CASE("each finding is made in a stripped program") { check_every_finding("ailing_stripped"); }

TEST_CASE("each finding is made across a PID namespace") {
  const std::vector<std::string> unshare{"unshare", "--user",       "--map-root-user", "--pid",
                                         "--fork",  "--kill-child", "--mount-proc"};
  if (can_launch(unshare)) check_every_finding("ailing", unshare);
}

TEST_CASE("a Monitor makes each finding about its own process") { check_own_findings(); }

TEST_CASE("each finding is made without libc's debug files") {
  const char* hide_them =
      R"(if [ -d /usr/lib/debug ]; then mount -t tmpfs none /usr/lib/debug; fi && exec "$@")";
  const std::vector<std::string> unshare{"unshare", "--user", "--map-root-user", "--mount",
                                         "sh",      "-c",     hide_them,         "sh"};
  if (can_launch(unshare)) check_own_findings(unshare);
}

TEST_CASE("the scan that runs each second finds a deadlock at its second look") {
  const Ailing target("mutex_cycle");
  watch::Process process(std::make_shared<incident::ProcessRecord>("shop", base::Clock::duration()),
                         target.pid, {}, watch::group_namer({}));
  REQUIRE(eventually([&] { return !process.take_dump({}).findings.empty(); }));
  watch::Scanner scanner(process);
  const base::Clock::time_point start = base::Clock::now();
  CHECK(scanner.scan({}, start).empty());
  CHECK(scanner.scan({}, start + std::chrono::seconds(1)).size() == 1);
}

TEST_CASE("a deadlock beside 10,000 idle threads is found within 15 scans") {
  Child target({built("hangs"), "crowd"});
  REQUIRE(target.read_line() == "ready");
  watch::Process process(std::make_shared<incident::ProcessRecord>("shop", base::Clock::duration()),
                         target.pid(), {}, watch::group_namer({}));
  watch::Scanner scanner(process);
  base::Clock::time_point now = base::Clock::now();
  REQUIRE(scanner.scan({}, now).empty());

  // Just after a sweep, which is the worst moment.
  target.write_line("go");
  REQUIRE(eventually([&] { return !process.take_dump({}).findings.empty(); }));
  int scans = 1;
  while (scans <= 15 && scanner.scan({}, now += std::chrono::seconds(1)).empty()) ++scans;
  CHECK(scans <= 15);
}

TEST_CASE("health recovers once a starved pool does") {
  SelfWatching target("starvation");
  REQUIRE(target.health_becomes(503));
  target.child.write_line("grow");
  CHECK(target.health_becomes(200));
}

TEST_CASE_FIXTURE(Watching, "a lock left by a main thread that has exited is abandoned") {
  const Ailing target("abandoned_by_main");
  observer.attach("shop", target.pid);
  target.child.write_line("exit");
  CHECK_HAS(incident_of("shop", Kind::abandoned_lock).summary, "Lock g_checking");
}

TEST_CASE_FIXTURE(Watching, "a stuck task that is running says so") {
  const Ailing target("stuck_spinning");
  observer.attach("shop", target.pid);
  const std::string summary = incident_of("shop", Kind::stuck_task).summary;
  CHECK_HAS(summary, "Pool orders has 1 stuck task: task \"parse\"");
  CHECK_HAS(summary, " a CPU in shop::parse");
}

TEST_CASE_FIXTURE(Watching, "an exhaustion has a verdict") {
  const auto verdict = [&](const std::string& scenario, const std::string& function) {
    const Ailing target(scenario);
    observer.attach(scenario, target.pid);
    REQUIRE(workers_reach(scenario, function, function != "shop::parse"));
    target.child.write_line("reject");
    return incident_of(scenario, Kind::exhaustion).summary;
  };
  const std::string on_a_lock = verdict("full_on_a_lock", "Db::locked_query");
  CHECK_HAS(on_a_lock, "2 of 3 workers wait for g_db_mutex, held by orders-");
  CHECK_HAS(on_a_lock, " in recvfrom under Db::query");
  CHECK_HAS(verdict("full_in_a_call", "Db::query"), "all 3 workers are in recvfrom under Db::query");
  CHECK_HAS(verdict("full_on_cpu", "shop::parse"), "all 3 workers are on CPU in shop::parse");
}

TEST_CASE_FIXTURE(Watching,
                  "threads that are parked on a condition variable are in the summary, and no finding") {
  const Ailing target("condition_crowd");
  observer.attach("shop", target.pid);
  std::string text;
  CHECK(eventually([&] {
    return has(text = render::dump(*observer.dumps("shop").taken.at(0), render::Format::text),
               "  3 threads (writer) have been in a condition wait");
  }));
  CHECK_HAS(text, "Findings\n  none");
  CHECK(observer.incidents().empty());
}

}  // namespace threadvitals::test
