// The real parking lot under every schedule: no task may wait while a worker sleeps.
#include <doctest/doctest.h>

#include <memory>

#include "core/pool/parking_lot.hpp"
#include "core/pool/schedules.hpp"

namespace {

using namespace threadvitals::test;
using Lot = threadvitals::pool::BasicParkingLot<Counter, Mutex, Signal>;

/// Each leaves out one of the protocol's steps, or swaps two.
enum class Bug { none, wake_before_push, no_look_before_sleep, no_look_on_leaving, no_revision_check };

struct Scenario {
  int workers = 2;
  /// So many of them are asleep at the start.
  std::size_t asleep = 0;
  /// For each producer, how many tasks it submits.
  std::vector<int> producers;
  /// A worker's first task never ends, so every other task needs another worker.
  bool tasks_block = true;
  /// The first worker's first wait may time out.
  bool timed = false;
  /// The first producer then closes the queue, and every worker must leave.
  bool closes = false;
  Lot::Order order = Lot::Order::last_in_first_out;
  Bug bug = Bug::none;
};

struct World {
  Lot lot;
  std::array<Lot::Waiter, 3> waiters;
  Counter tasks;
  Counter closed;
  int workers_left = 0;
};

/// As Worker::search.
bool search(World& world, const Scenario& scenario, int worker) {
  bool parking = false;
  const auto work_waits = [&] {
    const Bug blinding = parking ? Bug::no_look_before_sleep : Bug::no_look_on_leaving;
    return scenario.bug != blinding && world.tasks.load() > 0;
  };
  auto search = world.lot.search(world.waiters.at(worker), work_waits);
  for (bool timed = scenario.timed && worker == 0;; timed = false) {
    const bool closed = scenario.closes && world.closed.load() > 0;
    if (world.tasks.take()) return true;
    if (closed) return false;
    parking = true;
    search.park(timed ? Lot::Deadline(std::in_place) : std::nullopt, [&] {
      return scenario.closes && scenario.bug != Bug::no_revision_check && world.closed.load() > 0;
    });
    parking = false;
  }
}

/// As Executor::enqueue, which chooses a worker after claiming a slot and wakes it after filling it.
void submit(World& world, const Scenario& scenario) {
  if (scenario.bug == Bug::wake_before_push) world.lot.wake_one();
  world.tasks.fetch_add(1);
  if (scenario.bug != Bug::wake_before_push) world.lot.wake_one();
}

Schedules::Verdict explore(const Scenario& scenario) {
  const std::unique_ptr<World> shared(new World{Lot(scenario.order)});
  World& world = *shared;
  std::vector<std::function<void()>> threads;
  threads.reserve(scenario.workers + scenario.producers.size());
  for (int worker = 0; worker < scenario.workers; ++worker) {
    threads.emplace_back([&, worker] {
      while ((world.tasks.take() || search(world, scenario, worker)) && !scenario.tasks_block) {
      }
      ++world.workers_left;
    });
  }
  for (const int& count : scenario.producers) {
    threads.emplace_back([&] {
      for (int i = 0; i < count; ++i) submit(world, scenario);
      if (!scenario.closes) return;
      world.closed.fetch_add(1);
      world.lot.wake_all();
    });
  }
  return Schedules::explore(
      std::as_writable_bytes(std::span(&world, 1)), std::move(threads), scenario.asleep, [&] {
        return world.tasks.peek() == 0 && (!scenario.closes || world.workers_left == scenario.workers);
      });
}

}  // namespace

TEST_CASE("no schedule loses a wake-up") {
  for (const Scenario& scenario : {
           Scenario{.producers = {2}},
           Scenario{.producers = {1, 1}},
           Scenario{.producers = {1, 1}, .order = Lot::Order::first_in_first_out},
           Scenario{.producers = {1, 1}, .timed = true},
           Scenario{.producers = {2}, .tasks_block = false},
           Scenario{.producers = {1}, .tasks_block = false, .timed = true, .closes = true},
           Scenario{.workers = 3, .asleep = 3, .producers = {3}},
       }) {
    const Schedules::Verdict verdict = explore(scenario);
    MESSAGE(verdict.states, " states, ", verdict.ends, " ends");
    CHECK(verdict.ends > 0);
    CHECK(verdict.bad_ends == 0);
  }
}

TEST_CASE("the check catches each planted bug") {
  CHECK(explore({.producers = {2}, .bug = Bug::wake_before_push}).bad_ends > 0);
  CHECK(explore({.producers = {2}, .bug = Bug::no_look_before_sleep}).bad_ends > 0);
  CHECK(explore({.producers = {2}, .bug = Bug::no_look_on_leaving}).bad_ends > 0);
  CHECK(explore({.producers = {0}, .closes = true, .bug = Bug::no_revision_check}).bad_ends > 0);
}
