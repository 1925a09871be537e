#include <doctest/doctest.h>

#include "observer/diagnose/made_up.hpp"
#include "observer/wording/examine.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {

TEST_CASE("a cycle is a deadlock, and those behind it are listed apart") {
  const auto found = wording::findings(snapshot_of(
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
  REQUIRE(wording::findings(snapshot).size() == 1);
  SUBCASE("it has a time limit") { snapshot.threads[1].wait->timed = true; }
  SUBCASE("it ran during the snapshot") { snapshot.threads[1].wait->confirmed = false; }
  CHECK(wording::findings(snapshot).empty());
}

TEST_CASE("a lock whose owner has exited is abandoned") {
  auto snapshot = snapshot_of({blocked_thread(1, 0), blocked_thread(2, 0)});
  CHECK(wording::findings(snapshot).empty());
  for (model::Thread& thread : snapshot.threads) thread.wait->owner_namespace_id = 9;
  const auto found = wording::findings(snapshot);
  REQUIRE(found.size() == 1);
  CHECK(found[0].kind == model::Kind::abandoned_lock);
  CHECK(found[0].summary ==
        "Lock g_lock is held by thread 9, which has exited: t1 (1) waits for it under Bank::pay, with 1 "
        "other thread");
}

TEST_CASE("a crowd on a condition variable is in the summary, and is no finding") {
  auto snapshot = snapshot_of({parked_thread(1), parked_thread(2), parked_thread(3), parked_thread(4)});
  for (const int i : {0, 1}) {
    snapshot.threads[i].wait_seconds = 240 + 60 * i;
    snapshot.threads[i].task = "write";
    for (const char* caller : {"a()", "b()", "c()", "d()", "e()"})
      snapshot.threads[i].frames.push_back({.module = 0, .function = caller});
  }
  snapshot.threads[3].pool = "orders";

  const model::Dump dump = wording::examine(snapshot);

  CHECK(dump.findings.empty());
  REQUIRE(dump.highlights.size() == 3);
  CHECK(dump.highlights[0].summary ==
        "2 threads (t) have been in a condition wait under Writer::await for up to 5 min, called from a < b "
        "< c < d < e.");
  CHECK(dump.highlights[1].summary == "t3 (3) is in a condition wait under Writer::await.");
  CHECK(dump.highlights[2].summary == "1 thread is idle: orders (1).");
  CHECK(dump.hints.at(0).starts_with("Not checked for deadlock: 2 threads"));
}

TEST_CASE("a stall follows its chain to the root") {
  auto snapshot = snapshot_of(
      {blocked_thread(1, 3, "a"), blocked_thread(2, 3, "a"), blocked_thread(3, 4, "b"), reading_thread(4)});
  for (model::Thread& thread : snapshot.threads) thread.wait_seconds = 40 + thread.id;

  const auto found = wording::findings(snapshot);

  REQUIRE(found.size() == 1);
  CHECK(found[0].root_thread_id == 4);
  CHECK(found[0].summary ==
        "2 threads (t) have waited up to 42 s for a under Bank::pay. It is held by t3 (3), which waits for b "
        "under "
        "Bank::pay, held by t4 (4), which has been in recvfrom under Db::query for 44 s");

  SUBCASE("not before its time") { snapshot.stall_after_seconds = 45; }
  SUBCASE("not if stalls are turned off") { snapshot.stall_after_seconds = 0; }
  SUBCASE("not in a process that is frozen") { snapshot.frozen = true; }
  CHECK(wording::findings(snapshot).empty());
}

TEST_CASE("a cycle through a process is a deadlock only if none of its threads could break it") {
  const auto file_waiter = [](int id, int holder) {
    model::Thread thread =
        waiting_thread(id,
                       {.kind = model::WaitKind::file_lock,
                        .resource = {.kind = model::Resource::Kind::file, .name = "/run/a.lock"},
                        .confirmed = true,
                        .owner_pids = {holder}},
                       "Index::open");
    thread.wait_seconds = 20;
    return thread;
  };
  const auto process_of = [](int pid, std::vector<model::Thread> threads) {
    model::Snapshot process = snapshot_of(std::move(threads));
    process.pid = pid;
    process.thread_count = process.threads.size();
    return process;
  };
  model::Snapshot snapshot = process_of(10, {file_waiter(10, 20)});
  snapshot.others = {process_of(20, {file_waiter(20, 10)})};
  CHECK(wording::findings(snapshot).at(0).kind == model::Kind::deadlock);

  SUBCASE("another thread is free") {
    snapshot.others = {process_of(20, {file_waiter(20, 10), parked_thread(21)})};
  }
  SUBCASE("another thread was not read") { snapshot.others[0].thread_count = 2; }
  SUBCASE("the holders are not all known") { snapshot.threads[0].wait->confirmed = false; }
  const auto found = wording::findings(snapshot);
  REQUIRE(found.size() == 1);
  CHECK(found[0].kind == model::Kind::stall);
  CHECK_HAS(found[0].summary, "That is a cycle");
}

}  // namespace threadvitals::test
