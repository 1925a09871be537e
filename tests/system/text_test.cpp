// What `dump` prints of several processes, and of threads that are chosen by name.
#include <doctest/doctest.h>

#include <string>

#include "system/hang.hpp"

namespace threadvitals::test {
namespace {

/// The first dump that has `part`.
std::string text_once_it_has(const Words& arguments, const std::string& part) {
  std::string text;
  const Words command = Words{built("threadvitals"), "dump"} + arguments + soon;
  REQUIRE_MESSAGE(eventually([&] { return has(text = run(command).out, part); }), text);
  return text;
}

TEST_CASE("--children opens with the trouble in a child, also with --thread and from show") {
  const Hanging parent({{built("hangs"), "forked", "alone"}});
  const std::string opening = "\nFindings\n  stall: In hangs";
  const Words family{"--children", parent.id()};
  const std::string idle_heading = "(pid " + parent.id() + ") on ";
  const std::string text = text_once_it_has(family, opening);
  CHECK_HAS(text, ", \"daemon\"): waiter (");
  CHECK(text.starts_with("2 processes "));
  CHECK(text.find("\nFindings\n") == text.rfind("\nFindings\n"));
  CHECK_HAS(text, "1 process is idle: hangs.");
  CHECK_FALSE(has(text, idle_heading));
  CHECK_HAS(text_once_it_has(family + Words{"--all"}, opening), idle_heading);
  CHECK_FALSE(has(text_once_it_has(family + Words{"--thread", "hangs"}, opening), "\n  waiter ("));

  const Words show{"sh", "-c", R"("$0" dump "$@" --format json | "$0" show -)", built("threadvitals")};
  CHECK_HAS(run(show + family + soon).out, opening);
  const Served served("serve", family + soon);
  CHECK(eventually([&] { return has(served.get("/threaddump").body, opening); }));
  CHECK_FALSE(has(served.get("/threaddump").body, idle_heading));
  CHECK_HAS(served.get("/threaddump?all=true").body, idle_heading);
}

TEST_CASE("a deadlock of two processes is told once") {
  const Hanging parent({{built("hangs"), "shared"}});
  const std::string text =
      text_once_it_has({"--children", parent.id()}, "\n    It also holds up hangs (pid ");
  CHECK_HAS(text, "\nFindings\n  deadlock: In hangs (pid ");
  CHECK(text.find("deadlock: ") == text.rfind("deadlock: "));
}

TEST_CASE("--thread takes a name, with or without its number") {
  const Hanging target({{built("hangs"), "mutex"}});
  CHECK_HAS(text_once_it_has({target.id(), "--thread", "idle-7"}, "\nFindings\n  deadlock: "),
            ": 1 thread\n");
  CHECK_HAS(text_once_it_has({target.id(), "--thread", "idle"}, ": 20 threads\n"), "\n  idle-19 (");
  const Outcome outcome = run({built("threadvitals"), "dump", target.id(), "--thread", "nobody"});
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.err, "has no thread named \"nobody\"");
}

}  // namespace
}  // namespace threadvitals::test
