#include <oneapi/tbb/global_control.h>

#include <latch>
#include <optional>
#include <threadvitals/adapters/tbb.hpp>

#include "adapters/counts.hpp"
#include "support/gate.hpp"

namespace threadvitals::test {
namespace {

struct FourWorkers {
  tbb::global_control limit{tbb::global_control::max_allowed_parallelism, 5};
};

}  // namespace

TEST_CASE_FIXTURE(FourWorkers, "enqueued and grouped work from many threads is counted exactly") {
  ProbedArena arena({}, 4);
  ProbedTaskGroup group(arena);
  std::atomic<int> ran = 0;
  const auto count = [&] { ++ran; };
  std::latch submitted(3);
  std::latch finished(1);
  std::vector<std::jthread> callers(3);
  for (auto& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 2'000; ++i) {
        arena.enqueue(count);
        arena.enqueue(group.defer(count));
        arena.execute([&] { group.run(count); });
      }
      submitted.count_down();
      // oneTBB 2022.1 crashes, with or without a probe, if a thread ends before its tasks in a group do.
      finished.wait();
    });
  }
  submitted.wait();
  arena.execute([&] { group.run_and_wait(count); });
  finished.count_down();
  callers.clear();
  const PoolStats stats = at_rest(arena.probe());
  CHECK(ran == 18'001);
  CHECK(stats.completed == 18'001);
  CHECK(stats.dropped == 0);
  CHECK(stats.worker_deaths == 0);
  CHECK(eventually([&] { return arena.probe().stats().threads == 0; }));
}

TEST_CASE_FIXTURE(FourWorkers,
                  "a worker is a thread of the pool while it is in the arena, whatever it runs") {
  Gate gate;
  ProbedArena arena({}, 2, 0);
  for (int i = 0; i < 2; ++i) static_cast<tbb::task_arena&>(arena).enqueue(gate.task());
  gate.await(2);
  CHECK(arena.probe().stats().threads == 2);
  CHECK(arena.probe().stats().active == 0);
  gate.open();
  CHECK(eventually([&] { return arena.probe().stats().threads == 0; }));
}

TEST_CASE("a caller is a worker only from its first task until it leaves, and once however deep it waits") {
  ProbedArena arena({}, 1, 1);
  ProbedTaskGroup outer(arena);
  ProbedTaskGroup inner(arena);
  PoolStats inside;
  arena.execute([&] {
    CHECK(arena.probe().stats().threads == 0);
    outer.run_and_wait("outer", [&] { inner.run_and_wait([&] { inside = arena.probe().stats(); }); });
  });
  CHECK(inside.threads == 1);
  CHECK(inside.active == 1);
  CHECK(arena.probe().stats().completed == 2);
  CHECK(arena.probe().stats().threads == 0);
}

TEST_CASE("an exception reaches wait() as a failed task, and the tasks that it cancels are dropped") {
  ProbedArena arena({}, 1, 1);
  ProbedTaskGroup group(arena);
  arena.execute([&] {
    for (int i = 0; i < 4; ++i) group.run([] { throw std::runtime_error("no stock"); });
    CHECK_THROWS_WITH(group.wait(), "no stock");
  });
  const PoolStats stats = at_rest(arena.probe());
  CHECK(stats.failed == 1);
  CHECK(stats.dropped == 3);
  CHECK(stats.worker_deaths == 0);
}

TEST_CASE_FIXTURE(FourWorkers, "an arena that exists can be attached to, and let go while a task runs") {
  tbb::task_arena existing(3, 0);
  Gate gate;
  std::optional<ProbedArena> arena;
  existing.execute([&] { arena.emplace(ProbeOptions{}, tbb::attach{}); });
  CHECK(arena->max_concurrency() == 3);
  ProbedTaskGroup group(*arena);
  bool followed = false;
  arena->enqueue(group.defer([&] {
    gate.pass();
    group.run([&] { followed = true; });
  }));
  gate.await(1);
  CHECK(arena->probe().stats().active == 1);
  arena.reset();
  gate.open();
  existing.execute([&] { group.wait(); });
  CHECK(followed);
}

}  // namespace threadvitals::test
