// A program brings its own sanitizer or allocator to the library as it is installed.
#include <doctest/doctest.h>

#include "support/contains.hpp"
#include "support/http_client.hpp"
#include "support/scratch_folder.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

void check_whole_library(const std::string& program, const std::string& preload = {}) {
  const ScratchFolder folder;
  Child child({built(program)},
              {"THREADVITALS_LISTEN=127.0.0.1:0", "LD_PRELOAD=" + preload,
               "THREADVITALS_DUMP_DIRECTORY=" + folder.path().string(), "TSAN_OPTIONS=", "ASAN_OPTIONS="});
  for (const char* line : {"futures 300 300 300", "idle 300", "drained 300", "stopped 2", "caught 1",
                           "exhaustion", "failures 0"})
    CHECK(child.read_line() == line);
  CHECK_HAS(fetch("http://127.0.0.1:" + child.read_line() + "/threaddump?all=true").body, "orders-1");
  CHECK_HAS(whole_file("/proc/" + std::to_string(child.pid()) + "/maps"),
            preload.empty() ? "san.so" : std::filesystem::canonical(preload).filename().string());
  const Outcome outcome = child.finish();
  CHECK(outcome.status == 0);
  CHECK(outcome.err == "");
}

TEST_CASE("a program with ThreadSanitizer gets no report") { check_whole_library("linking_whole_thread"); }

TEST_CASE("ThreadSanitizer still finds a race between two tasks") {
  const std::string report = run({built("linking_whole_thread"), "race"}).err;
  CHECK_HAS(report, "data race");
  CHECK_HAS(report, "::raced'");
}

TEST_CASE("a program with AddressSanitizer and UBSan gets no report") {
  check_whole_library("linking_whole_address");
}

TEST_CASE("the library works under other allocators") {
  for (const std::string allocator : {JEMALLOC, TCMALLOC, MIMALLOC}) {
    CAPTURE(allocator);
    check_whole_library("linking_whole_library", allocator);
  }
}

}  // namespace
}  // namespace threadvitals::test
