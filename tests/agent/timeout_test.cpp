#include <algorithm>

#include "served.hpp"

namespace threadvitals::test {
namespace {

Words run_with_timeout(const ScratchFolder& folder, const std::string& timeout) {
  return {built("threadvitals"), "run", "--dump.directory", folder.path(), "--timeout", timeout, "--"};
}

bool has_gone(const std::string& pid) { return ::kill(std::stoi(pid), 0) != 0; }

}  // namespace

TEST_CASE("past its timeout, run says why the command hangs, and ends it with all that it started") {
  const ScratchFolder folder;
  // One is an orphan in a session of its own, and ignores SIGTERM.
  const std::string script =
      R"((trap '' TERM; setsid "$0" 1 1 quiet &) | head -n 1; "$0" 1 1 deadlock; echo no)";
  // A shell that becomes the agent leaves it a child that is not the command's.
  const Words shell{"sh", "-c", R"(sleep 600 >/dev/null 2>&1 & echo $!; exec "$@")", "sh"};
  for (int seconds = 2;; seconds *= 4) {
    Child agent(shell + run_with_timeout(folder, std::to_string(seconds) + 's') +
                Words{"sh", "-c", script, built("resident")});
    const std::string bystander = agent.read_line();
    const Outcome outcome = agent.finish();
    CHECK(::kill(std::stoi(bystander), SIGKILL) == 0);
    REQUIRE(outcome.status == 124);
    // On a machine that is too busy, the command has not come to its hang in that time.
    if (!has(outcome.err, "deadlock: In resident") && seconds < 30) continue;

    CHECK_HAS(outcome.err, "sh has not ended after ");
    CHECK_HAS(outcome.err, "deadlock: In resident");
    CHECK_HAS(outcome.err, "resident.cpp:");
    CHECK_HAS(outcome.err, "3 processes");
    CHECK_FALSE(has(outcome.err, "serving"));
    REQUIRE(std::ranges::count(outcome.out, '\n') == 2);
    CHECK(has_gone(outcome.out));
    CHECK(has_gone(outcome.out.substr(outcome.out.find('\n'))));
    break;
  }
}

TEST_CASE("within its timeout, run is silent and returns the command's status") {
  const ScratchFolder folder;
  const Outcome outcome = run(run_with_timeout(folder, "1h30m") + Words{"sh", "-c", "echo done; exit 7"});
  CHECK(outcome.status == 7);
  CHECK(outcome.out == "done\n");
  CHECK(outcome.err == "");
  CHECK_HAS(run(run_with_timeout(folder, "soon") + Words{"true"}).err, "--timeout");
}

}  // namespace threadvitals::test
