// The hangs of tests/system, from the agent, core files and a Monitor. Emulation is slow, so one program runs
// at a time, and is dumped as few times as will do. Each of them signs its return addresses.
#include <doctest/doctest.h>

#include <tuple>

#include "observer/model/lookup.hpp"
#include "system/cores.hpp"
#include "system/hang_cases.hpp"

namespace threadvitals::test {
namespace {

const HangCase& hang_named(const std::string& name) {
  const auto found = std::ranges::find(hang_cases, name, &HangCase::name);
  REQUIRE(found != hang_cases.end());
  return *found;
}

bool names_cause(const std::string& opening, const HangCase& hang, const Words& words) {
  return has(opening, std::string("\n  ") + hang.finding + ": ") &&
         std::ranges::all_of(words, [&](const std::string& word) { return has(opening, word); });
}

void await_cause(const Dumpable& program, const HangCase& hang, const Words& words) {
  std::string opening;
  const bool named = eventually([&] {
    opening = opening_of(agent_dump(Words{program.id()} + soon).out);
    return names_cause(opening, hang, words);
  });
  CHECK_MESSAGE(named, opening);
  check_kinds({.finding = hang.finding, .also_raises = hang.also_raises},
              kinds_matching(opening, R"(\n  ([a-z_]+): )"), opening);
}

/// Without addresses: a core has the registers that say which of a function's calls of a leaf is under way.
std::string functions_of(const model::Thread& thread) {
  std::string text;
  for (const model::Frame& frame : thread.frames)
    text += (frame.function.empty() ? "unnamed" : frame.function) + '\n';
  return text;
}

std::string wait_and_functions(const model::Thread& thread) {
  const model::Wait wait = thread.wait.value();
  return wait.system_call + ' ' + std::to_string(wait.lock_address) + " held by " +
         std::to_string(wait.owner_id) + '\n' + functions_of(thread);
}

void check_core(const model::Dump& live, const std::string& core) {
  const model::Dump recorded = parsed_dump({"--core", core});
  CHECK_MESSAGE(recorded.snapshot.unchecked.empty(), recorded.snapshot.unchecked);
  REQUIRE_FALSE(recorded.findings.empty());
  CHECK(recorded.findings.front().kind == live.findings.at(0).kind);
  CHECK(recorded.findings.front().thread_ids == live.findings.at(0).thread_ids);
  for (const int id : live.findings.at(0).thread_ids) {
    const model::Thread* before = model::thread_with_id(live.snapshot, id);
    const model::Thread* after = model::thread_with_id(recorded.snapshot, id);
    REQUIRE((before != nullptr && after != nullptr));
    CHECK_MESSAGE(after->stack_complete, after->stack_problem);
    CHECK(wait_and_functions(*after) == wait_and_functions(*before));
  }
}

TEST_CASE("the agent names the cause of each kind of hang") {
  for (const std::string name : {"inheriting", "join", "stdio", "static-crossed", "once-crossed", "loader",
                                 "malloc", "cross", "block", "reader", "exit", "flock", "vfork", "tcp"}) {
    INFO(name);
    const HangCase& hang = hang_named(name);
    Words command{built("hangs"), name, "alone"};
    // Their findings depend on there being other threads.
    if (name == "flock" || name == "vfork") command.pop_back();
    await_cause(Dumpable(command), hang, hang.always + hang.named);
  }
}

TEST_CASE("the agent names the cause in a stripped program") {
  for (const std::string name : {"mutex", "static-crossed", "holding"}) {
    INFO(name);
    const HangCase& hang = hang_named(name);
    await_cause(Dumpable({built("hangs_stripped"), name, "alone"}), hang, hang.always);
  }
}

TEST_CASE("a core file of a deadlock gives the live dump's finding, waits and functions") {
  if (!kernel_writes_cores()) return;
  for (const std::string name : {"stdio", "static-crossed", "cross"}) {
    INFO(name);
    Dumpable program({built("hangs"), name, "alone"});
    model::Dump live;
    REQUIRE(eventually([&] {
      live = parsed_dump({program.id()});
      return !live.findings.empty() && model::will_not_clear(live.findings.front());
    }));
    check_core(live, name == "stdio" ? program.gcore() : program.abort());
  }
}

TEST_CASE("blocked threads have the stacks that their core file gives, which has all their registers") {
  if (!kernel_writes_cores()) return;
  const Words unprovable{"pointer", "alloca", "leftovers"};
  for (const std::string name : {"waits_named", "leaf_callers"}) {
    Dumpable program({built(name)});
    REQUIRE(program.child.read_line() == "ready");
    model::Dump live;
    REQUIRE(eventually([&] {
      live = parsed_dump({program.id()});
      return std::ranges::all_of(live.snapshot.threads, [](auto& thread) { return thread.wait.has_value(); });
    }));
    const model::Dump recorded = parsed_dump({"--core", program.abort()});
    for (const model::Thread& thread : live.snapshot.threads) {
      INFO(thread.name);
      CHECK(thread.stack_complete == (std::ranges::count(unprovable, thread.name) == 0));
      const model::Thread* same = model::thread_with_id(recorded.snapshot, thread.id);
      REQUIRE(same != nullptr);
      CHECK(same->stack_complete);
      if (thread.stack_complete) CHECK(functions_of(thread) == functions_of(*same));
    }
  }
}

TEST_CASE("the agent that watches a deadlock stores an incident unasked") {
  check_incidents({{{built("hangs"), "join", "alone"}, "deadlock"}});
}

TEST_CASE("a Monitor names the cause of its own process's hang") {
  for (const auto& [scenario, kind, cause] :
       {std::tuple("mutex_cycle", "deadlock", "waits for g_savings under bank::transfer, held by right"),
        std::tuple("starvation", "starvation", "waits for a future under shop::checkout")}) {
    const ScratchFolder folder;
    Child program({built("ailing"), scenario}, {"THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()});
    const std::string url = "http://127.0.0.1:" + program.read_line();
    const std::string file_ending = std::string("-") + kind + ".txt\n";
    REQUIRE_MESSAGE(eventually([&] { return has(program.errors(), file_ending); }), program.errors());
    CHECK_HAS(program.errors(), cause);
    // A pool's event may bring the incident before the scan that health rests on.
    CHECK(eventually([&] { return fetch(url + "/health").status == 503; }));
  }
}

TEST_CASE("dumps cause no EINTR and no short write") {
  Child program({built("restless"), "fragile"});
  REQUIRE(program.read_line() == "ready");
  CHECK(agent_dump({std::to_string(program.pid()), "--count=10", "--interval=10ms", "--format=folded"})
            .status == 0);
  CHECK(program.finish().out == "0\n");
}

}  // namespace
}  // namespace threadvitals::test
