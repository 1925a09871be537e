// Where the evidence is missing, misleading or hard to reach, a result is right or is said to be unknown.
#include <doctest/doctest.h>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "support/cgroup.hpp"
#include "support/requirement.hpp"
#include "system/hang.hpp"

namespace threadvitals::test {
namespace {

Outcome dump_with(const Words& arguments, const Words& environment = {}) {
  return run(Words{built("threadvitals"), "dump"} + arguments, environment);
}

bool comes_to_deadlock(const std::string& pid) {
  return eventually([&] { return dump_with({pid, "--check"}).status == 3; });
}

Words hiding(const std::string& file) {
  return {"LD_PRELOAD=" + built("libsparse_proc.so"), "HIDDEN_PROC_FILE=/" + file,
          "ASAN_OPTIONS=verify_asan_link_order=0"};
}

TEST_CASE("with no syscall files, a deadlocked process is not checked, and never healthy") {
  const Hanging target({{built("hangs"), "mutex"}});
  REQUIRE(comes_to_deadlock(target.id()));

  const Outcome outcome = dump_with({target.id(), "--check"}, hiding("syscall"));
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.out, "Findings\n  not checked for deadlock");
  CHECK_HAS(outcome.err, "this kernel has no /proc/PID/task/TID/syscall");

  const Served served("serve", {target.id()},
                      Words{"env"} + hiding("syscall") + Words{built("threadvitals")});
  REQUIRE(served.comes_to(0, "stacks_readable"));
  CHECK_FALSE(has(served.get("/metrics").body, "threadvitals_deadlocked_threads"));
  CHECK_FALSE(has(served.get("/metrics").body, R"(threadvitals_findings{process="hangs",kind="deadlock")"));
  CHECK_HAS(served.get("/health").body,
            R"("unchecked":[{"process":"hangs","reason":"the stacks could not be read)");
}

TEST_CASE("with no schedstat or sched files, a deadlock is found all the same") {
  const Hanging target({{built("hangs"), "once"}});
  REQUIRE(comes_to_deadlock(target.id()));
  CHECK(dump_with({target.id(), "--check"}, hiding("schedstat")).status == 3);
  CHECK(dump_with({target.id(), "--check"}, hiding("sched")).status == 3);
}

TEST_CASE("a glibc that declares an unknown layout is not checked, and no owner is claimed") {
  const Hanging target({{built("hangs"), "join-on-another-layout", "alone"}});
  const auto sleeps_in_futex = [&](const std::string& json) {
    const std::regex futex(R"("futex")");
    return std::distance(std::sregex_iterator(json.begin(), json.end(), futex), {}) == 2;
  };
  REQUIRE(eventually([&] { return sleeps_in_futex(dump_with({target.id(), "--format=json"}).out); }));
  const Outcome outcome = dump_with({target.id(), "--check", "--format=json"});
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.err, "its glibc lays out threads in a way");
  CHECK_FALSE(has(outcome.out, "lockOwner"));
}

TEST_CASE("--thread opens with the findings of the whole process") {
  const Hanging target({{built("hangs"), "mutex"}});
  REQUIRE(comes_to_deadlock(target.id()));
  CHECK_HAS(dump_with({target.id(), "--thread", target.id()}).out, "Findings\n  deadlock: ");
}

TEST_CASE("a lock that was held across a fork belongs to the thread that forked") {
  const Hanging parent({{built("hangs"), "forked"}});
  std::string text;
  REQUIRE(eventually([&] {
    const auto children = proc::TaskFolder(parent.child.pid()).children(parent.child.pid()).value();
    if (!children.empty()) text = dump_with({std::to_string(children.front()), "--stall.after=0"}).out;
    return has(text, "for g_inherited");
  }));
  CHECK_HAS(text, "Findings\n  none");
  CHECK_HAS(text, "held by daemon (");
}

TEST_CASE("a frozen process is said to be, and is neither starved nor stalled") {
  const Cgroup cgroup("unified");
  if (!available(cgroup.has("cgroup.freeze"), "no cgroup can be made here")) return;

  const Hanging target({{built("hangs"), "convoy"}});
  REQUIRE(eventually([&] { return has(dump_with(Words{target.id()} + soon).out, "stall: "); }));
  cgroup.write("cgroup.procs", target.id());
  cgroup.write("cgroup.freeze", "1");

  std::string text;
  REQUIRE(eventually([&] {
    return has(text = dump_with({target.id(), "--stall.after=1ms"}).out, "is frozen by its cgroup");
  }));
  CHECK_HAS(text, "Findings\n  none");
  CHECK_HAS(text, " are frozen.");
}

TEST_CASE("a deadlock among the last of 10,000 threads of 1,000 frames is found") {
  Hanging target({{built("hangs"), "deep-crowd"}});
  REQUIRE(target.child.read_line() == "ready");
  target.child.write_line("go");
  const proc::TaskFolder tasks(target.child.pid());
  const auto is_blocked = [&](const std::string& name) {
    const auto ids = base::list_numbers(base::path_of(target.child.pid(), "task")).value();
    return std::ranges::any_of(ids, [&](int id) {
      const auto stat = tasks.stat(id);
      return stat && stat->name == name && tasks.system_call(id).value().arguments[2] == 2;
    });
  };
  REQUIRE(eventually([&] { return is_blocked("left") && is_blocked("right"); }));
  CHECK(dump_with({target.id(), "--check", "--format=folded"}).status == 3);
}

}  // namespace
}  // namespace threadvitals::test
