// The replay example, as a process that is killed.
#include <csignal>

#include "replay/database.hpp"
#include "support/child.hpp"
#include "support/contains.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

const std::vector<std::string> unmonitored{"THREADVITALS_DISABLE=1"};

Outcome replay_into(const ScratchFolder& folder, const std::string& changes) {
  return run({built("replay"), folder.path(), changes}, unmonitored);
}

long last_number_in(const std::string& line) { return std::stol(line.substr(line.rfind(' '))); }

}  // namespace

TEST_CASE("the replay example resumes from its checkpoint after kills, and ends equal to a serial replay") {
  const ScratchFolder folder;
  long checkpoint = 0;
  for (int kill = 0; kill < 3; ++kill) {
    Child replay({built("replay"), folder.path(), "1000000000"}, unmonitored);
    const long start = last_number_in(replay.read_line());
    CHECK(start >= checkpoint);
    while (checkpoint <= start) checkpoint = last_number_in(replay.read_line());
    ::kill(replay.pid(), SIGKILL);
    CHECK(replay.finish().status == 128 + SIGKILL);
  }
  const std::string end = std::to_string(checkpoint + 20'000);
  const Outcome outcome = replay_into(folder, end);
  CHECK(outcome.status == 0);
  CHECK(last_number_in(outcome.out.substr(0, outcome.out.find('\n'))) >= checkpoint);
  CHECK_HAS(outcome.out, " changes: equal to a serial replay");

  // The comparison can fail.
  replay::Database(folder.path() / "table_7.db").run("UPDATE records SET value = value + 1");
  CHECK_HAS(replay_into(folder, end).out, "DIFFERENT from a serial replay");
}

TEST_CASE("the replay example's checkpoint stops at a table that cannot be written") {
  const ScratchFolder folder;
  CHECK(replay_into(folder, "100").status == 0);
  replay::Database broken(folder.path() / "table_3.db");
  broken.run("CREATE TRIGGER refuse BEFORE INSERT ON records BEGIN SELECT RAISE(ABORT, 'no room'); END");
  const Outcome failed = replay_into(folder, "5000");
  CHECK(failed.status == 1);
  CHECK_HAS(failed.err, "table_3.db: no room");
  CHECK_HAS(failed.err, "table table_3 is halted");
  CHECK(last_number_in(failed.out) < 5000);

  broken.run("DROP TRIGGER refuse");
  CHECK_HAS(replay_into(folder, "5000").out, "5000 changes: equal to a serial replay");
}

}  // namespace threadvitals::test
