// Hangs in programs of other languages, and on other libraries' locks.
#include <doctest/doctest.h>

#include "system/hang_cases.hpp"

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
          {{built("../other/depot"), "cross"}, "stall", {"depot::carry", "INBOUND", "OUTBOUND"}},
          {{built("../other/depot"), "rwlock"},
           "stall",
           {"SHELVES under depot::restock", "SHELVES under depot::count_stock"}},
          {{built("../other/depot"), "parked"}, "", {"a condition wait"}},
          {{"node", sources + "fifo.js"}, "", {"4 threads", "fifo0", "node inspect"}}};
}

TEST_CASE("a dump names the cause of hangs in Python, Rust, parking_lot, Abseil and Node") {
  check_dumps(runtime_hangs());
}

TEST_CASE("a dump times the GIL's holder if the kernel has no date for its sleep") {
  if (!has_mount_namespaces()) return;
  std::vector<Hang> hangs = runtime_hangs();
  std::erase_if(hangs, [](const Hang& hang) { return hang.command.back() != "held"; });
  REQUIRE(hangs.size() == 1);
  check_dumps(hangs, agent_without_dates());
}

TEST_CASE("the hangs of those runtimes become incidents unasked") { check_incidents(runtime_hangs()); }

/// libc++ builds these from condition variables, and libstdc++ does not.
std::vector<Hang> standard_locks(const std::string& program) {
  return {{{program, "shared-mutex"}, "stall", {"reader", "g_prices under hang::read_prices"}},
          {{program, "shared-mutex-read"}, "stall", {"writer", "g_prices under hang::write_prices"}},
          {{program, "timed-mutex"}, "stall", {"spooler", "g_printer under hang::print_page"}},
          {{program, "recursive-timed"}, "deadlock", {"joins", "g_ledger under hang::post_entry"}},
          {{program, "future"}, "", {"a wait for a future under hang::await_quote"}}};
}

TEST_CASE("the hang programs give the same findings on libc++") {
  const std::string program = built("../other/hangs_libcxx");
  std::vector<Hang> hangs = hangs_in(program, true);
  // It is built without pools, and libc++ aborts where an initialiser comes back to its own variable.
  const Words absent{"cross", "holding", "slow", "block", "static"};
  std::erase_if(hangs, [&](const Hang& hang) { return std::ranges::count(absent, hang.command.back()) > 0; });
  check_dumps(hangs);

  std::erase_if(hangs, [](const Hang& hang) { return !hang.command.back().ends_with("-crossed"); });
  std::ranges::copy(standard_locks(program), std::back_inserter(hangs));
  check_incidents(hangs);
}

TEST_CASE("so do the standard library's other locks and its futures") {
  check_dumps(standard_locks(built("hangs")));
  check_dumps(standard_locks(built("../other/hangs_libcxx")));
}

}  // namespace
}  // namespace threadvitals::test
