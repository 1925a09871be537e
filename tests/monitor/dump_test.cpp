#include <unistd.h>

#include <algorithm>

#include "monitor/monitored.hpp"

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

}  // namespace threadvitals::test
