#include <unistd.h>

#include <algorithm>

#include "monitor/monitored.hpp"
#include "support/gate.hpp"

namespace threadvitals::test {
namespace {

bool has_frame(const Dump::Thread& thread, std::string_view part) {
  return std::any_of(thread.frames.begin(), thread.frames.end(),
                     [part](const std::string& frame) { return has(frame, part); });
}

}  // namespace

[[gnu::noinline]] Dump dump_from_a_known_function() { return dump_threads({.lines = true}); }

TEST_CASE("dump_threads needs no Monitor") {
  const FullPool full("orders", 1);
  const Dump dump = dump_from_a_known_function();
  const auto& threads = dump.threads();
  const auto caller =
      std::find_if(threads.begin(), threads.end(), [](const auto& t) { return t.id == ::gettid(); });
  const auto worker =
      std::find_if(threads.begin(), threads.end(), [](const auto& t) { return t.pool == "orders"; });
  REQUIRE(caller != threads.end());
  REQUIRE(worker != threads.end());
  CHECK_MESSAGE(has_frame(*caller, "dump_from_a_known_function"), dump.to_string());
  CHECK_MESSAGE(has_frame(*worker, "FullPool"), dump.to_string());
  CHECK(worker->task == "task 1");
  CHECK(dump.findings().empty());
  CHECK(dump.to_string().starts_with("monitor_test (pid "));
  CHECK_HAS(dump.to_string(DumpFormat::jstack), "(dump_test.cpp:");
  CHECK_HAS(dump.to_string(DumpFormat::json), R"("pool":"orders","task":"task 1")");
  CHECK_HAS(dump.to_string(DumpFormat::folded), "orders;");
  CHECK(Dump().threads().empty());
}

TEST_CASE("a dump shows whose request a task is, and what is next in the queue") {
  Gate gate;
  ThreadPool pool(PoolOptions::fixed("checkout", 1, 200));
  // The head is then near the end of a block of the queue.
  for (int i = 0; i < 63; ++i) pool.submit([] {}).get();
  const TaskContext context("req=r7");
  pool.execute("connection", [&] {
    relabel("GET /cart");
    gate.pass();
  });
  gate.await(1);
  const std::string too_long_for_a_slot(110, 'l');
  for (const char* label : {"a", "a", "", too_long_for_a_slot.c_str(), "b"}) pool.execute(label, [] {});
  for (int i = 0; i < 100; ++i) pool.execute("later", [] {});

  const Dump dump = dump_threads();
  gate.open();
  CHECK_HAS(dump.to_string(), R"(task "GET /cart" [req=r7] for )");
  CHECK_HAS(dump.to_string(), R"(next in the queue: "a" (2 times),)");
  const std::string json = dump.to_string(DumpFormat::json);
  CHECK_HAS(json, R"("context":"req=r7")");
  CHECK_HAS(json, R"("queuedTasks":["a","a",")" + too_long_for_a_slot +
                      R"(","b","later","later","later","later"])");
}

}  // namespace threadvitals::test
