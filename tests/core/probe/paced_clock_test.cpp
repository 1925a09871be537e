// What sampling keeps and loses, on made-up clocks that count nanoseconds.
#include "core/probe/paced_clock.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <utility>

namespace {

constexpr std::uint64_t us = 1000;
constexpr std::uint64_t jiffy = 4000 * us;
constexpr std::uint64_t first_bound = 10 * us;

struct Time {
  std::uint64_t now = 1000 * jiffy + 12345;
  std::uint64_t readings = 0;
  /// Passes just before the coarse clock is next read.
  std::uint64_t stall = 0;
};

struct MadeUpClocks {
  std::uint64_t now() const {
    ++time->readings;
    return time->now;
  }
  std::uint64_t coarse() const {
    time->now += std::exchange(time->stall, 0);
    return time->now / jiffy * jiffy;
  }
  static std::uint64_t ticks(double seconds) { return threadvitals::ledger::Clock().ticks(seconds); }

  Time* time;
};

using Clock = threadvitals::pool::PacedClock<MadeUpClocks>;

/// Runs tasks as a probe does, and compares what it would record with the truth.
struct Worker {
  /// Returns the length that it would record.
  std::uint64_t run(std::uint64_t length, std::uint64_t idle_after = 0) {
    threadvitals::detail::Start start;
    clock.begin(start);
    earliest = std::max(earliest, time.now - start.at);
    if (preempted_for != 0 && time.now % jiffy + length >= jiffy) length += preempted_for;
    time.now += length;
    const Clock::Run end = clock.ends_unseen(start) ? Clock::Run{start.at, 0} : clock.finish(start);
    time.now += idle_after;
    const std::uint64_t recorded = end.ended_at - start.at;
    rushing = start.rush != 0;
    ++tasks;
    sampled += rushing ? 1 : 0;
    misplaced += (recorded > first_bound) != (length > first_bound) ? 1 : 0;
    busy += length;
    charged += end.charged;
    return recorded;
  }

  void run_many(std::uint64_t count, std::uint64_t length) {
    while (count-- > 0) run(length);
  }

  double charged_to_busy() const { return static_cast<double>(charged) / static_cast<double>(busy); }

  void enter_rush() {
    run_many(Clock::run_up + 1, 50);
    REQUIRE(rushing);
  }

  Time time;
  Clock clock{{&time}};
  /// At the end of each jiffy.
  std::uint64_t preempted_for = 0;
  bool rushing = false;
  std::uint64_t tasks = 0;
  std::uint64_t sampled = 0;
  std::uint64_t misplaced = 0;
  std::uint64_t earliest = 0;
  std::uint64_t busy = 0;
  std::uint64_t charged = 0;
};

}  // namespace

TEST_CASE("every task is timed unless thousands come on end, and fast") {
  Worker worker;
  SUBCASE("a slow pace") { worker.run_many(100'000, 2600); }
  SUBCASE("bursts with pauses") {
    for (int burst = 0; burst < 20; ++burst) {
      worker.run_many(Clock::run_up - 1, 50);
      worker.run(50, 101 * us);
    }
  }
  CHECK(worker.sampled == 0);
  CHECK(worker.earliest == 0);
  CHECK(worker.charged == worker.busy);
}

TEST_CASE("a stream of tiny tasks seldom reads the clock, even with an interrupt each millisecond") {
  Worker worker;
  std::mt19937 random(1);
  for (int i = 0; i < 1'000'000; ++i)
    worker.run(100, random() % 10'000 == 0 ? 8 * us + random() % (20 * us) : 0);
  CHECK(worker.time.readings < worker.tasks / 10);
}

TEST_CASE("a stream of microsecond tasks is sampled in shorter strides, with none misplaced") {
  Worker worker;
  worker.run_many(200'000, 1 * us);
  CHECK(worker.time.readings < worker.tasks / 3);
  CHECK(worker.misplaced == 0);
  CHECK(worker.earliest <= first_bound);
}

TEST_CASE("exact timing returns soon after the pace slows") {
  for (const std::uint64_t length : {3 * us, 20 * us, 500 * us, 3 * jiffy}) {
    CAPTURE(length);
    Worker worker;
    worker.enter_rush();
    worker.run_many(100'000, 50);
    worker.run_many(length > first_bound ? Clock::longest_stride + 1 : 6 * Clock::longest_stride, length);
    const std::uint64_t sampled = worker.sampled;
    for (int i = 0; i < 10'000; ++i) REQUIRE(worker.run(length) == length);
    CHECK(worker.sampled == sampled);
  }
}

TEST_CASE("a task that blocks in a rush is timed to within a jiffy, however long the thread slept before") {
  for (const std::uint64_t sleep : {std::uint64_t{0}, jiffy / 3, jiffy, 10'000 * jiffy}) {
    CAPTURE(sleep);
    Worker worker;
    worker.enter_rush();
    worker.run(50, sleep);
    const std::uint64_t recorded = worker.run(500 * jiffy);
    CHECK(recorded >= 500 * jiffy);
    CHECK(recorded < 501 * jiffy);
  }
}

TEST_CASE("for any mix of lengths, few tasks are misplaced and busy time is right on average") {
  std::mt19937_64 random(11);
  for (const std::uint64_t one_in : {3, 40, 300, 5000, 100'000}) {
    for (const std::uint64_t longest : {30 * us, 300 * us, 3 * jiffy}) {
      CAPTURE(one_in);
      CAPTURE(longest);
      Worker worker;
      while (worker.time.now < 2000 * jiffy || worker.tasks < 100'000) {
        const bool rare = random() % one_in == 0;
        worker.run(random() % (rare ? longest : 3 * us), random() % us);
      }
      CHECK(worker.earliest < jiffy);
      CHECK(worker.misplaced <= worker.tasks / Clock::price);
      CHECK(worker.charged_to_busy() == doctest::Approx(1).epsilon(0.03));
      if (one_in >= 100'000) CHECK(worker.sampled > worker.tasks / 2);
    }
  }
}

TEST_CASE("busy time is right for work that keeps step with the jiffy") {
  Worker worker;
  SUBCASE("a burst every five jiffies") {
    for (const std::uint64_t phase : {0 * us, 1000 * us, 3500 * us}) {
      worker.busy = worker.charged = 0;
      for (int burst = 0; burst < 20; ++burst) {
        worker.time.now = (worker.time.now / jiffy + 5) * jiffy + phase;
        worker.run_many(16'000, 60);
      }
      CHECK(worker.charged_to_busy() == doctest::Approx(1).epsilon(0.03));
    }
  }
  SUBCASE("preempted at every tick") {
    worker.preempted_for = jiffy;
    worker.run_many(500'000, 200);
    CHECK(worker.charged_to_busy() == doctest::Approx(1).epsilon(0.03));
  }
  CHECK(worker.sampled > worker.tasks / 2);
}

TEST_CASE("a long task that queues thousands of others is charged its own time") {
  Worker worker;
  worker.enter_rush();
  for (int task = 0; task < 300; ++task) {
    threadvitals::detail::Start start;
    worker.clock.begin(start);
    REQUIRE(start.rush != 0);
    for (int child = 0; child < 1000; ++child) {
      worker.time.now += 200;
      worker.clock.now();
    }
    REQUIRE_FALSE(worker.clock.ends_unseen(start));
    const std::uint64_t charged = worker.clock.finish(start).charged;
    REQUIRE(charged >= 200 * us);
    REQUIRE(charged <= 200 * us + first_bound);
  }
}

TEST_CASE("a thread that is preempted as its rush begins shares no old reading") {
  Worker worker;
  worker.time.stall = 100 * jiffy;
  worker.enter_rush();
  CHECK(worker.time.stall == 0);
  CHECK(worker.earliest < jiffy);
}

TEST_CASE("starting over ends a rush for a whole run-up") {
  Worker worker;
  worker.enter_rush();
  worker.clock.start_over();
  worker.sampled = 0;
  worker.run_many(Clock::run_up - 1, 50);
  CHECK(worker.sampled == 0);
}

TEST_CASE("long tasks that come just as a rush begins are still a small share") {
  for (const std::uint64_t length : {11 * us, 50 * us}) {
    Worker worker;
    for (int i = 0; i < 500'000; ++i) worker.run(worker.rushing ? length : 20);
    CHECK(worker.misplaced > 0);
    CHECK(worker.misplaced <= worker.tasks / Clock::price);
  }
}
