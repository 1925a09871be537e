#include <doctest/doctest.h>

#include "observer/model/lookup.hpp"
#include "observer/staged.hpp"

namespace threadvitals::test {
namespace {

TEST_CASE("one dump of a process that was never watched tells how long its threads have waited") {
  using Clock = std::chrono::steady_clock;
  const auto seconds_since = [](Clock::time_point then) {
    return std::chrono::duration<double>(Clock::now() - then).count();
  };
  const auto started = Clock::now();
  const Staged target({built("restless"), "crowd", "8", "1"});

  // The scheduler's clock leaves out the time that a hypervisor steals, so only the upper bound is sure.
  model::Snapshot snapshot;
  // The kernel can erase the date of any one wait, which then has only a lower bound.
  REQUIRE(eventually([&] {
    snapshot = target.dump();
    return std::ranges::any_of(snapshot.threads, [](const model::Thread& one) {
      return one.name == "idle" && one.wait_seconds >= 1 && one.cpu_share;
    });
  }));
  const double age = seconds_since(started);
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.name != "idle") continue;
    CHECK(model::seconds_asleep(thread) <= age + 0.05);
    CHECK(thread.cpu_share.value_or(0) < 0.01);
  }
  CHECK(thread_named(snapshot, "run-compute").cpu_share.value() > 0.01);
  CHECK_FALSE(thread_named(snapshot, "run-compute").wait_seconds);
}

}  // namespace
}  // namespace threadvitals::test
