// Programs on musl: dynamic, static, and static without symbols. This also runs on the emulated aarch64.
#include <doctest/doctest.h>

#include "system/cores.hpp"
#include "system/hang.hpp"

namespace threadvitals::test {
namespace {

const Words musl_programs{"hang_musl", "hang_musl_static", "hang_musl_stripped"};

std::vector<Hang> musl_hangs(const std::string& name) {
  const std::string program = built(name);
  const auto words = [&](const Words& always, const Words& named) {
    return name == "hang_musl_stripped" ? always : always + named;
  };
  return {{{program, "mutex"},
           "stall",
           words({"left", "right", "No holder is on record"}, {"g_left under transfer"})},
          {{program, "convoy"}, "stall", words({"12 threads (worker)"}, {"g_db under use_database"})},
          {{program, "recursive"},
           "deadlock",
           words({"held by left", "held by right"}, {"g_left under transfer"})},
          {{program, "join"}, "deadlock", words({"joins flusher"}, {"g_db"})},
          {{program, "stdio"},
           "deadlock",
           words({"the lock of stderr", "held by reporter"}, {"under update_state"})},
          {{program, "once"}, "deadlock", words({"once flag", "held by loader"}, {"g_codecs"})},
          {{program, "inheriting"}, "stall", words({"left", "right"}, {"transfer"})},
          {{program, "rwlock"}, "stall", words({"reader"}, {"g_catalog under find_item"})},
          {{program, "idle"}, "", words({"a condition wait"}, {"wait_for_work"})}};
}

TEST_CASE("a dump names the cause of each hang on musl") {
  for (const std::string& name : musl_programs) {
    INFO(name);
    check_dumps(musl_hangs(name));
  }
}

TEST_CASE("they become incidents unasked") { check_incidents(musl_hangs("hang_musl_stripped")); }

TEST_CASE("a server on musl has an inferred pool, whose exhaustion is found") {
  Dumpable program({built("hang_musl_static"), "server"});
  const Served served("serve", {program.id(), "--exhausted.after", "1s"});
  CHECK_MESSAGE(served.comes_to(4, "pool_threads"), served.get("/pools").body);
  program.child.write_line("");
  CHECK(served.comes_to(4, "pool_active_threads"));
  std::string incidents;
  CHECK(eventually([&] { return has(incidents = served.get("/incidents").body, R"("kind":"exhaustion")"); }));
  CHECK_HAS(incidents, "under fetch_prices");
}

TEST_CASE("a server on musl that waits for its name server is not idle") {
  const char* isolate = R"(ip link set lo up && echo nameserver 127.0.0.1 >conf &&
    { [ ! -e /etc/resolv.conf ] || mount --bind conf /etc/resolv.conf; } && exec "$@")";
  const Words isolated{"unshare", "--net", "--mount", "sh", "-c", isolate, "sh"};
  const Outcome trial = run({"unshare", "--net", "--mount", "true"});
  if (!available(trial.status == 0, "no namespaces: " + trial.err)) return;
  check_dumps({{isolated + Words{built("hang_musl"), "resolve"}, "", {"in getaddrinfo under resolve"}},
               {isolated + Words{built("hang_musl_stripped"), "resolve"}, "", {"in poll under"}}});
}

model::Dump dump_once_asleep(const Dumpable& program, std::size_t threads) {
  model::Dump dump;
  REQUIRE(eventually([&] {
    dump = parsed_dump({program.id()});
    return dump.snapshot.threads.size() == threads &&
           std::ranges::all_of(dump.snapshot.threads, [](const model::Thread& thread) {
             return thread.wait && thread.wait_seconds.value_or(1) >= 1;
           });
  }));
  return dump;
}

TEST_CASE("stacks on musl are whole, also through a signal handler and a function that never returns") {
  for (const std::string& name : musl_programs) {
    const Dumpable program({built(name), "idle"});
    const model::Dump dump = dump_once_asleep(program, 7);
    CHECK(dump.snapshot.unchecked.empty());
    for (const model::Thread& thread : dump.snapshot.threads) {
      INFO(name, ", ", thread.name, ": ", thread.stack_problem);
      CHECK(thread.stack_complete);
      CHECK(thread.state != model::ThreadState::blocked);
      std::string own;
      for (const model::Frame& frame : thread.frames) {
        if (!frame.built_in_libc && !frame.function.starts_with("__restore") && !frame.function.empty())
          own += frame.function + ' ';
      }
      if (name == "hang_musl_stripped") continue;
      const std::string inner = thread.name == "raise_signal" ? "rest on_signal "
                                : thread.name == "leave"      ? "rest "
                                                              : "";
      CHECK(own == (thread.id == program.pid ? "main " : inner + thread.name + " begin_thread "));
    }
  }
}

TEST_CASE("a running thread's stack on musl is whole, and has no frame that was guessed") {
  const Dumpable program({built("hang_musl_static"), "spin"});
  int whole = 0;
  CHECK(eventually([&] {
    const model::Dump dump = parsed_dump({program.id(), "--thorough"});
    const model::Thread& thread = dump.snapshot.threads.back();
    if (thread.name != "parser" || !thread.stack_complete || !has_frame(thread, "printf_core")) return false;
    std::string functions;
    for (const model::Frame& frame : thread.frames) functions += frame.function + ' ';
    CHECK_HAS(functions, "printf_core vfprintf vsnprintf snprintf parse_forever begin_thread start ");
    return ++whole == 5;
  }));
}

TEST_CASE("until a wait for a mutex without an owner is a stall, a dump says that it cannot tell") {
  const Dumpable program({built("hang_musl_static"), "mutex"});
  dump_once_asleep(program, 3);
  const Outcome outcome = agent_dump({program.id(), "--check", "--stall.after", "1h"});
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.err, "a mutex whose holder musl does not record");
}

}  // namespace
}  // namespace threadvitals::test
