#include <doctest/doctest.h>

#include "observer/diagnose/findings.hpp"
#include "observer/diagnose/made_up.hpp"

namespace threadvitals::test {

TEST_CASE("a cycle is a deadlock, and those behind it are listed apart") {
  const auto found = diagnose::findings(snapshot_of(
      {blocked_thread(1, 2), blocked_thread(2, 4), blocked_thread(3, 4, "a"), blocked_thread(4, 3, "b"),
       blocked_thread(5, 3), blocked_thread(6, 7), reading_thread(7), blocked_thread(8, 8)}));
  REQUIRE(found.size() == 2);
  CHECK(found[0].thread_ids == std::vector{3, 4});
  CHECK(found[0].waiting_thread_ids == std::vector{1, 2, 5});
  CHECK(found[0].summary ==
        "Deadlock of 2 threads: t3 (3) waits for a under Bank::pay, held by t4 (4); "
        "t4 (4) waits for b under Bank::pay, held by t3 (3); with 3 threads behind it");
  CHECK(found[1].summary == "Deadlock of 1 thread: t8 (8) waits for g_lock under Bank::pay, held by itself");
}

TEST_CASE("a cycle is no deadlock if a member may yet move") {
  auto snapshot = snapshot_of({blocked_thread(1, 2), blocked_thread(2, 1)});
  REQUIRE(diagnose::findings(snapshot).size() == 1);
  SUBCASE("it has a time limit") { snapshot.threads[1].wait->timed = true; }
  SUBCASE("it ran during the snapshot") { snapshot.threads[1].wait->confirmed = false; }
  CHECK(diagnose::findings(snapshot).empty());
}

TEST_CASE("a lock whose owner has exited is abandoned") {
  auto snapshot = snapshot_of({blocked_thread(1, 0), blocked_thread(2, 0)});
  CHECK(diagnose::findings(snapshot).empty());
  for (model::Thread& thread : snapshot.threads) thread.wait->owner_namespace_id = 9;
  const auto found = diagnose::findings(snapshot);
  REQUIRE(found.size() == 1);
  CHECK(found[0].kind == model::Kind::abandoned_lock);
  CHECK(found[0].summary ==
        "Lock g_lock is held by thread 9, which has exited: t1 (1) waits for it under Bank::pay, with 1 "
        "other thread");
}

TEST_CASE("a crowd on a condition variable is a hint, not a finding") {
  auto snapshot = snapshot_of({parked_thread(1), parked_thread(2), parked_thread(3), parked_thread(4)});
  snapshot.threads[0].quiet_seconds = 240;
  snapshot.threads[1].quiet_seconds = 300;
  snapshot.threads[2].quiet_seconds = 1;
  snapshot.threads[3].pool = "idle workers do not count";
  const model::Dump dump = diagnose::examine(snapshot);
  CHECK(dump.findings.empty());
  REQUIRE(dump.hints.size() == 2);
  CHECK(dump.hints[0] == "2 threads have not run for 4 min, under Writer::await.");
  CHECK(dump.hints[1].starts_with("Not checked for deadlock: 3 threads"));
}

}  // namespace threadvitals::test
