// Hangs of the kinds that real programs have, and healthy programs that look like them.
#include <doctest/doctest.h>

#include "support/requirement.hpp"
#include "support/whole_file.hpp"
#include "system/hang_cases.hpp"

namespace threadvitals::test {
namespace {

std::vector<Hang> hangs_of(const std::string& program) {
  return hangs_in(built(program), program == "hangs");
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
  if (!has_mount_namespaces()) return;
  std::vector<Hang> hangs = hangs_of("hangs_stripped");
  for (Hang& hang : hangs) hang.command = hidden + hang.command;
  check_dumps(hangs, hidden + Words{built("threadvitals")});
}

TEST_CASE("a dump times the waits that the kernel has no date for") {
  if (!has_mount_namespaces()) return;
  const Words in_shell{"sh", "-c", R"(setpriv --pdeathsig KILL "$@"; exit)", "sh"};
  check_dumps({{{built("hangs"), "pipe"}, "stall", {"at least", "converter"}},
               {{built("hangs"), "tcp"}, "stall", {"at least", "g_connection"}},
               {{built("hangs"), "exit-join"}, "stall", {"at least", "replicator"}},
               {in_shell + Words{built("hangs"), "exit-join"}, "stall", {"at least", "replicator"}},
               {{built("hangs"), "one-fifo"}, "stall", {"at least", "jobs"}},
               {{built("hangs"), "slow-reader"}, "", {"logshipper"}}},
              agent_without_dates());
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
    return std::max(greatest("waitSeconds", dump), greatest("quietSeconds", dump)) >= 12;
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
