// The text of several processes.
#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

#include "observer/render/format.hpp"
#include "observer/render/json.hpp"
#include "observer/render/samples.hpp"
#include "observer/wording/examine.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {
namespace {

model::Dump backend(int pid, const std::string& title, const std::string& function) {
  model::Snapshot snapshot = dump_of_threads({sleeping_thread(pid, "db", function)}).snapshot;
  snapshot.pid = pid;
  snapshot.process = "db";
  snapshot.title = "db: " + title;
  snapshot.threads[0].wait_seconds = 30;
  if (function == "nap()")
    snapshot.threads[0].wait = {.kind = model::WaitKind::sleep, .system_call = "pause"};
  return wording::examine(std::move(snapshot));
}

std::string text_of_all(const std::vector<model::Dump>& dumps, render::Style style = {}) {
  std::vector<render::Samples> samples;
  samples.reserve(dumps.size());
  for (const model::Dump& dump : dumps) samples.emplace_back(&dump, 1);
  return render::processes(samples, render::Format::text, style);
}

}  // namespace

TEST_CASE("several processes have one summary, with those alike together and the idle in one line") {
  std::vector<model::Dump> dumps{backend(1, "checkpointer", "nap()"), backend(2, "port 5001 idle", "nap()"),
                                 backend(3, "port 5002 idle", "nap()")};
  for (int pid = 11; pid <= 16; ++pid) dumps.push_back(backend(pid, "SELECT waiting", "LockAcquire()"));
  for (model::Dump& dump : std::span(dumps).subspan(3)) dump.hints = {"A hint."};
  const std::string text = text_of_all(dumps);
  CHECK(text.substr(0, text.find("    #0")) == R"(9 processes on web-7 at 2026-12-25T16:00:00.123Z: 9 threads

Findings
  none

Summary
  6 processes ("db: SELECT waiting"; pids 11, 12, 13, 14, 15, 16) are alike. In the first: )" +
                                                   dumps[3].highlights[0].summary + R"(
  3 processes are idle: "db: checkpointer", "db: port 5001 idle" and the like (2).

Notes
  6 processes ("db: SELECT waiting"; pids 11, 12, 13, 14, 15, 16): )" +
                                                   dumps[3].hints.at(0) + R"(

db (pid 11) on web-7 at 2026-12-25T16:00:00.123Z: 1 thread, "db: SELECT waiting"
  In the same places: 5 processes ("db: SELECT waiting"; pids 12, 13, 14, 15, 16)

1 thread WAITING (condition) in futex
  db (11)  has waited 30 s
)");
  CHECK_FALSE(has(text, "nap()"));
  const std::string whole = text_of_all(dumps, {.all = true});
  for (const char* part : {"\ndb (pid 1) on ", "\ndb (pid 16) on ", "nap()"}) CHECK_HAS(whole, part);
  CHECK(whole.find("Summary") == whole.rfind("Summary"));
}

TEST_CASE("a hang that processes share is told once, and its root is not called idle") {
  std::vector<model::Dump> dumps{backend(1, "holder", "nap()"), backend(2, "first", "nap()"),
                                 backend(3, "second", "nap()"), backend(4, "apart", "nap()")};
  for (const int pid : {2, 3, 4}) {
    dumps[pid - 1].findings = {{.kind = model::Kind::stall,
                                .summary = "Told by " + std::to_string(pid),
                                .thread_ids = {pid},
                                .root_thread_id = pid == 4 ? 4 : 1}};
  }
  SUBCASE("as taken") {}
  SUBCASE("read back") {
    for (model::Dump& dump : dumps) dump = std::get<model::Dump>(render::parse_json(render::json(dump)));
  }
  const std::string text = text_of_all(dumps);
  CHECK_HAS(text, R"(Findings
  stall: In db (pid 2, "db: first"): Told by 2
    It also holds up db (pid 3, "db: second")
  stall: In db (pid 4, "db: apart"): Told by 4

)");
  CHECK_FALSE(has(text, "process is idle"));
  CHECK_HAS(text, "\"db: holder\"\n\n1 thread WAITING");
}

TEST_CASE("a runtime's own tool is named for the worker at fault, and not for its master") {
  std::vector<model::Dump> dumps{backend(1, "master", "nap()"), backend(2, "free", "nap()"),
                                 backend(3, "stuck", "fetch()")};
  for (model::Dump& dump : dumps) {
    dump.snapshot.modules.push_back({.name = "libjvm.so"});
    dump = wording::examine(std::move(dump.snapshot));
  }
  CHECK_HAS(text_of_all(dumps), "`jcmd 3 Thread.print`");
  dumps[0].findings = {{.kind = model::Kind::exhaustion, .summary = "Clients wait", .thread_ids = {2}}};
  CHECK_HAS(text_of_all(dumps), "`jcmd 2 Thread.print`");
}

TEST_CASE("the gravest finding of any process comes first, and one that is not checked leaves no \"none\"") {
  std::vector<model::Dump> dumps{backend(1, "master", "nap()"), backend(2, "hidden", "nap()")};
  dumps[1].snapshot.unchecked = "the stacks could not be read";
  CHECK_HAS(text_of_all(dumps),
            "Findings\n  not checked for deadlock or starvation: db (pid 2, \"db: hidden\"): the stacks");
  dumps[0].findings = {{.kind = model::Kind::stall, .summary = "Slow"}};
  dumps.push_back(sample_dump());
  CHECK_HAS(text_of_all(dumps),
            "Findings\n  deadlock: In shop (pid 4100): Two threads\n  stall: In db (pid 1,");
}

}  // namespace threadvitals::test
