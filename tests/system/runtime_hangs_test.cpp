// Hangs in programs of other languages, and on other libraries' locks.
#include <doctest/doctest.h>

#include "system/hang.hpp"

namespace threadvitals::test {
namespace {

std::vector<Hang> runtime_hangs() {
  const std::string sources = THREADVITALS_SOURCE_DIR "/tests/system/targets/hangs/";
  const Words python{THREADVITALS_PYTHON, sources + "gil.py"};
  return {{python + Words{"cycle"}, "deadlock", {"GIL", "engine"}},
          {python + Words{"held"}, "stall", {"GIL", "engine", "sleep"}},
          {{built("bank"), "cross"}, "stall", {"bank::transfer", "SAVINGS", "CHECKING"}},
          {{built("hang_abseil"), "cross"}, "stall", {"reserve", "g_orders", "g_stock"}},
          {python + Words{"busy"}, "", {"compute (gil.py:"}},
          {python + Words{"parked"}, "", {"4 threads are idle"}},
          {{built("bank"), "parked"}, "", {"3 threads (bank) have waited"}},
          {{built("hang_abseil"), "parked"}, ""},
          {{"node", sources + "fifo.js"}, "", {"4 threads", "fifo0", "node inspect"}}};
}

TEST_CASE("a dump names the cause of hangs in Python, Rust, Abseil and Node") {
  check_dumps(runtime_hangs());
}

TEST_CASE("they become incidents unasked") { check_incidents(runtime_hangs()); }

}  // namespace
}  // namespace threadvitals::test
