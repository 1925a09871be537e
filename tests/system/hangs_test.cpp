// Hangs of the kinds that real programs have, and healthy programs that look like them.
#include <doctest/doctest.h>

#include "support/requirement.hpp"
#include "support/whole_file.hpp"
#include "system/hang.hpp"

namespace threadvitals::test {
namespace {

struct Case {
  const char* name;
  const char* finding;
  /// What must be named always, and what only where the program has its symbols.
  Words always;
  Words named;
  Words also_raises;
};

const std::vector<Case> cases{
    {"mutex", "deadlock", {"left", "right"}, {"g_left", "g_right", "transfer"}},
    {"signalled", "deadlock", {"right"}, {"g_left", "g_right"}},
    {"inheriting", "deadlock", {"left", "right"}, {"g_inheriting"}},
    {"inheriting-three", "deadlock", {"Deadlock of 3 threads"}, {"g_inheriting+40", "g_inheriting+80"}},
    {"stdio", "deadlock", {"stderr", "reporter", "updater"}, {"g_db"}},
    {"stdio-file", "deadlock", {"audit.log", "reporter"}, {"g_db"}},
    {"static", "deadlock", {"the initialiser of", "held by itself"}, {"settings"}},
    {"static-crossed", "deadlock", {"the initialiser of", "loader"}, {"settings", "g_db"}},
    {"once", "deadlock", {"once flag"}, {"g_codecs", "load_codecs"}},
    {"once-crossed", "deadlock", {"once flag", "loader"}, {"g_codecs", "g_db"}},
    {"loader", "deadlock", {"the loader's lock", "lister"}, {"g_db"}},
    {"malloc", "deadlock", {"malloc", "signal handler"}, {"allocate"}},
    {"cross", "starvation", {"cpu", "io", "\"decode\", queued in pool cpu", "fetch"}, {}, {"stuck_task"}},
    {"holding", "deadlock", {"refill"}, {"g_cache"}, {"stuck_task"}},
    {"slow", "stuck_task", {"fetch"}, {"query_database"}, {"exhaustion"}},
    {"block", "starvation", {"room in pool stage", "split"}, {}, {"stuck_task", "exhaustion"}},
    {"convoy", "stall", {"12 threads (worker)", "refresher", "in a sleep"}, {"g_db", "refresh_cache"}},
    {"reader",
     "stall",
     {"reader", "writer", "No holder is on record"},
     {"g_catalog", "find_item", "add_item"}},
    {"reader-in-pool", "stall", {"worker", "No holder is on record"}, {"g_catalog"}},
    {"own-flock", "stall", {"20 threads (worker)", "a.lock"}},
    {"exit", "stall", {"exit", "to destroy it", "jobs"}, {"g_jobs"}},
    {"flock", "stall", {"a.lock", "b.lock", "indexer", "cycle"}},
    {"ofd", "stall", {"a.lock", "b.lock", "indexer", "cycle"}},
    {"posix", "stall", {"a.lock", "held by backup"}},
    {"shared", "deadlock", {"indexer"}, {"lock_both"}},
    {"pipe", "stall", {"converter", "pipe:["}, {"run_converter"}},
    {"log", "stall", {"stdout", "pipe:[", "logshipper"}},
    {"vfork", "stall", {"spawner", "child"}},
    {"tcp", "stall", {"worker", "waiting on database (pid"}, {"g_connection", "ask_database"}},
    {"unix", "stall", {"worker", "waiting on database (pid"}, {"g_connection", "ask_database"}},
    {"spin", "", {"parser", "a CPU"}, {"parse_forever"}},
    {"contended", "", {"worker"}, {"g_db", "slow_query"}},
    {"barrier", ""},
    {"leader", "", {"worker (8)"}},
    {"gate", ""},
    {"supervisor", ""},
    {"quiet-pipe", ""},
    {"prefork", ""},
    {"idle", "", {"threads are idle: idle (20)"}},
};

std::vector<Hang> hangs_of(const std::string& program) {
  std::vector<Hang> hangs;
  hangs.reserve(cases.size());
  for (const Case& one : cases) {
    hangs.push_back({{built(program), one.name},
                     one.finding,
                     program == "hangs" ? one.always + one.named : one.always,
                     one.also_raises});
  }
  return hangs;
}

TEST_CASE("a dump names the cause of each hang, and raises nothing for the healthy") {
  check_dumps(hangs_of("hangs"));
}

TEST_CASE("each hang becomes an incident unasked, and the healthy have none") {
  check_incidents(hangs_of("hangs"));
}

TEST_CASE("a stripped program gets the same findings, without the C library's debug files") {
  const char* hide_them =
      R"(if [ -d /usr/lib/debug ]; then mount -t tmpfs none /usr/lib/debug; fi && exec "$@")";
  // The agent looks for them under the target's root as well as its own.
  const Words hidden{"unshare", "--mount", "sh", "-c", hide_them, "sh"};
  const Outcome trial = run(hidden + Words{"true"});
  if (!available(trial.status == 0, "no mount namespaces: " + trial.err)) return;
  std::vector<Hang> hangs = hangs_of("hangs_stripped");
  for (Hang& hang : hangs) hang.command = hidden + hang.command;
  check_dumps(hangs, hidden + Words{built("threadvitals")});
}

TEST_CASE("a long wait behind something that keeps moving is no stall") {
  const std::vector<Hang> moving{{{built("hangs"), "long-queue"}, "", {"g_db"}},
                                 {{built("hangs"), "slow-reader"}, "", {"logshipper"}}};
  std::list<Hanging> programs(moving.begin(), moving.end());
  // An observer needs a few sweeps to see progress, so the limit is longer here.
  const Served served("serve", {"--stall.after", "8s", programs.front().id(), programs.back().id()});
  check_dumps(moving);
  REQUIRE(eventually([&] {
    const std::string dump = run({built("threadvitals"), "dump", programs.back().id(), "--format=json"}).out;
    return !kinds_matching(dump, R"re("waitSeconds":(1[2-9]|[2-9]\d)\.)re").empty();
  }));
  CHECK_FALSE(has(served.get("/incidents").body, "stall"));
}

TEST_CASE("a cycle through a pipe is found unasked, though signals keep waking one end") {
  check_incidents({{{built("hangs"), "signalled-pipe", "alone"}, "deadlock"}});
}

TEST_CASE("a process of the same name that sleeps on a file lock is no leader, though it is not watched") {
  const Hanging holder({{built("hangs"), "twin-flock", "alone"}});
  const auto waiter = [&] {
    return whole_file("/proc/" + holder.id() + "/task/" + holder.id() + "/children");
  };
  REQUIRE(eventually([&] { return !waiter().empty(); }));
  const Served served("serve", Words{std::to_string(std::stoi(waiter()))} + soon);
  CHECK(eventually([&] { return has(served.get("/incidents").body, R"("kind":"stall")"); }));
}

TEST_CASE("a cycle between processes is a deadlock where no other thread could break it") {
  check_dumps({{{built("hangs"), "flock", "alone"}, "deadlock", {"a.lock", "b.lock", "indexer"}},
               {{built("hangs"), "pipe", "alone"}, "deadlock", {"converter", "run_converter"}},
               {{built("hangs"), "supervisor", "alone"}, ""},
               {{built("hangs"), "quiet-pipe", "alone"}, ""}});
}

}  // namespace
}  // namespace threadvitals::test
