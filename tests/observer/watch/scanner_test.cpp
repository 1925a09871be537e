#include "observer/watch/scanner.hpp"

#include <doctest/doctest.h>

#include "observer/fake_source.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {
namespace {

using namespace std::chrono_literals;

/// A scanner of a made-up process with three parked threads, on a clock of its own.
struct Scanning {
  Scanning() {
    for (const pid_t id : {1, 2, 3}) fake.start(id, "worker-" + std::to_string(id));
  }

  /// One scan a second, with `between` before each. Returns the last one's findings.
  std::vector<model::Finding> scan(
      int seconds, const std::function<void()>& between = [] {}) {
    std::vector<model::Finding> findings;
    for (int i = 0; i < seconds; ++i) {
      between();
      findings = scanner.scan({}, now += 1s);
    }
    return findings;
  }

  /// Returns how many seconds it took; 0 if there was none within a minute.
  int seconds_until(
      model::Kind kind, const std::function<void()>& between = [] {}) {
    for (int second = 1; second <= 60; ++second) {
      if (std::ranges::count(scan(1, between), kind, &model::Finding::kind) > 0) return second;
    }
    return 0;
  }

  void cross_locks() {
    fake.hold(0, 1);
    fake.hold(1, 2);
    fake.wait_for(1, 1);
    fake.wait_for(2, 0);
  }

  FakeProcess fake;
  base::Clock::time_point now = base::Clock::now();
  watch::Process process{std::make_shared<incident::ProcessRecord>("fake", 0s),
                         FakeProcess::pid,
                         {.source = fake.opener()},
                         watch::group_namer({})};
  watch::Scanner scanner{process};
};

TEST_CASE_FIXTURE(Scanning, "threads that sleep on have their call and their stack read once") {
  CHECK(scan(20).empty());
  CHECK(fake.stacks_taken == 3);
  const int calls_read = fake.calls_read;
  scan(60);
  CHECK(fake.calls_read == calls_read);
  CHECK(fake.stacks_taken == 3);

  // Nor is a stack taken again of a thread that comes back to the same wait.
  scan(20, [&] { fake.wake(1); });
  CHECK(fake.stacks_taken == 3);
}

TEST_CASE_FIXTURE(Scanning, "a deadlock is found within 5 s, though signals keep waking one of its threads") {
  cross_locks();
  const int seconds = seconds_until(model::Kind::deadlock, [&] { fake.wake(1); });
  CHECK(seconds > 0);
  CHECK(seconds <= 5);
  for (int i = 0; i < 40; ++i) REQUIRE(scan(1, [&] { fake.wake(1); }).size() == 1);
}

TEST_CASE_FIXTURE(Scanning, "a deadlock outlasts a look that catches one of its threads awake") {
  cross_locks();
  REQUIRE(seconds_until(model::Kind::deadlock) != 0);
  scan(20);
  fake.threads[1].call = {.running = true};
  fake.wake(1);
  const std::vector<model::Finding> findings = scan(2);
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].kind == model::Kind::deadlock);

  SUBCASE("it goes back to its wait") {
    fake.wait_for(1, 1);
    for (int i = 0; i < 30; ++i) REQUIRE(scan(1).at(0).kind == model::Kind::deadlock);
  }
  SUBCASE("it has got through") {
    CHECK(std::ranges::count(scan(15), model::Kind::deadlock, &model::Finding::kind) == 0);
  }
}

TEST_CASE_FIXTURE(Scanning,
                  "a lock of a thread's own is a deadlock only while the thread is not seen to get through") {
  fake.hold(0, 1);
  fake.wait_for(1, 0);
  SUBCASE("it never does") {
    const int seconds = seconds_until(model::Kind::deadlock);
    CHECK(seconds >= 3);
    CHECK(seconds <= 7);
  }
  SUBCASE("it does every 2 s, and then waits for long") {
    for (int i = 0; i < 10; ++i) {
      REQUIRE(scan(2).empty());
      fake.wake(1);
    }
    for (int i = 0; i < 40; ++i) REQUIRE(scan(1).empty());
  }
}

TEST_CASE_FIXTURE(Scanning, "a long wait for a lock is a stall, until the lock is free") {
  fake.hold(0, 3);
  fake.threads[3].call = {.running = true};
  fake.wait_for(1, 0);
  fake.wait_for(2, 0);
  CHECK(scan(9).empty());
  REQUIRE(seconds_until(model::Kind::stall) != 0);
  const model::Finding stall = scan(1).at(0);
  CHECK(stall.thread_ids == std::vector{1, 2, 3});
  CHECK(stall.root_thread_id == 3);
  CHECK_HAS(stall.summary, "2 threads (worker) have waited at least ");

  const model::ThreadGroup group = process.threads().groups({}, now).at(0);
  CHECK(group.waiting.at(model::WaitKind::mutex) == 2);
  CHECK(group.longest_lock_wait_seconds >= 10);

  fake.park(1);
  fake.park(2);
  CHECK(scan(1).empty());
  CHECK(process.threads().groups({}, now).at(0).waiting.at(model::WaitKind::mutex) == 0);
}

TEST_CASE_FIXTURE(Scanning, "while no thread runs none is read, and a wait still ages into a stall") {
  fake.hold(0, 3);
  fake.sync_file(3);
  fake.wait_for(1, 0);
  CHECK(scan(2).empty());
  process.threads().groups({}, now);
  const int counts_read = fake.counts_read;
  process.threads().sweep({}, now);
  const model::ThreadGroup group = process.threads().groups({}, now + 5s).at(0);
  CHECK(fake.counts_read == counts_read);
  CHECK(group.sleeping == 3);
  CHECK(group.longest_lock_wait_seconds == doctest::Approx(6));
  CHECK(seconds_until(model::Kind::stall) != 0);

  fake.start(4, "worker-4");
  CHECK(process.threads().groups({}, now).at(0).sleeping == 4);
}

TEST_CASE_FIXTURE(Scanning, "a wait counts in the metrics until it is known to be idle") {
  scan(1);
  CHECK(process.threads().groups({}, now).at(0).waiting.at(model::WaitKind::condition) == 3);
}

TEST_CASE_FIXTURE(Scanning, "a lock that keeps changing hands is no finding") {
  int turn = 0;
  for (int i = 0; i < 60; ++i) {
    fake.hold(0, 1 + turn);
    for (const pid_t id : {1, 2, 3}) id == 1 + turn ? fake.park(id) : fake.wait_for(id, 0);
    turn = (turn + 1) % 3;
    REQUIRE(scan(1).empty());
  }
}

TEST_CASE_FIXTURE(Scanning, "a scan that cannot list the threads says so, and keeps what it had found") {
  cross_locks();
  REQUIRE(seconds_until(model::Kind::deadlock) != 0);
  fake.listable = false;
  fake.wake(3);
  CHECK(scan(4).size() == 1);
  CHECK(scanner.unchecked() == "its threads could not be listed");
  fake.listable = true;
  scan(1);
  CHECK(scanner.unchecked().empty());
}

TEST_CASE_FIXTURE(Scanning, "a count of threads is said to grow only while it never falls") {
  pid_t next = 10;
  scan(40, [&] { fake.start(next++, "leaked"); });
  CHECK(scanner.thread_growth(now).value().from == 4);
  fake.threads.erase(fake.threads.find(10), fake.threads.find(20));
  scan(4);
  CHECK_FALSE(scanner.thread_growth(now));
}

}  // namespace
}  // namespace threadvitals::test
