#include <doctest/doctest.h>

#include <csignal>

#include "observer/diagnose/findings.hpp"
#include "observer/diagnose/made_up.hpp"
#include "observer/wording/examine.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {
namespace {

std::string verdict_of(const model::Snapshot& snapshot) {
  return wording::exhaustion(snapshot, snapshot.pools[0]).summary;
}

std::string stuck_summary(const model::Snapshot& snapshot) {
  const auto found = wording::findings(snapshot);
  const auto stuck = std::ranges::find(found, model::Kind::stuck_task, &model::Finding::kind);
  return stuck != found.end() ? stuck->summary : "";
}

std::string stuck_summary(const model::Thread& thread) {
  return stuck_summary(pool_snapshot_of({thread}, 75));
}

}  // namespace

TEST_CASE("an exhaustion's verdict follows a lock to its holder") {
  auto snapshot = pool_snapshot_of({blocked_thread(1, 3), blocked_thread(2, 3), reading_thread(3)}, 20);
  snapshot.threads[2].quiet_seconds = 12;
  CHECK(verdict_of(snapshot) ==
        "Pool orders is exhausted: 2 of 3 workers wait for g_lock, held by t3 (3), "
        "which has been in recvfrom under Db::query for at least 12 s");
}

TEST_CASE("an exhaustion shares a backend's cause only if most workers wait for it, and its stack was read") {
  auto snapshot = pool_snapshot_of({reading_thread(1), reading_thread(2), reading_thread(3)}, 20);
  model::Snapshot& backend = snapshot.others.emplace_back(snapshot_of({parked_thread(50)}));
  backend.pid = 50;
  const auto wait_for_backend = [&](std::size_t worker) {
    model::Wait& wait = *snapshot.threads.at(worker).wait;
    wait.resource = {.kind = model::Resource::Kind::tcp, .outbound = true, .waiting_at = 7};
    wait.owner_pids = {50};
  };
  const auto causes = [&] { return wording::exhaustion(snapshot, snapshot.pools[0]).further_causes; };
  const model::Cause listener{model::Cause::Type::listener, 7};

  wait_for_backend(0);
  CHECK(causes().empty());
  wait_for_backend(1);
  CHECK(causes() == std::set{listener, model::Cause{model::Cause::Type::thread, 50}});
  backend.threads.push_back(parked_thread(51));
  CHECK(causes() == std::set{listener});
  backend.threads.front().frames.clear();
  CHECK(causes().empty());
}

TEST_CASE("an exhaustion's other verdicts") {
  CHECK_HAS(verdict_of(pool_snapshot_of({reading_thread(1), reading_thread(2)}, 1)),
            "all 2 workers are in recvfrom under Db::query");
  CHECK_HAS(verdict_of(pool_snapshot_of({reading_thread(1), parked_thread(2), spinning_thread(3)}, 1)),
            "no one cause stands out");

  auto busy = pool_snapshot_of({spinning_thread(1), spinning_thread(2)}, 1);
  CHECK(verdict_of(busy) == "Pool orders is exhausted: all 2 workers are on CPU in Parser::run");
  busy.throttled_share = 0.8;
  CHECK_HAS(verdict_of(busy), "throttled by its cgroup, which ran out of CPU quota in 80% of recent periods");

  model::Pool then = busy.pools[0];
  for (model::Worker& worker : then.workers) worker.task->seconds = 0.01;
  busy.pools[0].active = busy.pools[0].queued = 0;
  CHECK_HAS(wording::exhaustion(busy, then).summary,
            "a short burst that had drained by the time of the dump");
  busy.pools[0].id = 2;
  CHECK_HAS(wording::exhaustion(busy, then).summary, "gone by the time of the dump");
}

TEST_CASE("a pool that has drained had a short burst only if all of it took under a second") {
  model::Snapshot snapshot = pool_snapshot_of({reading_thread(1), reading_thread(2)}, 0.01);
  model::Pool then = snapshot.pools[0];
  snapshot.pools[0].active = snapshot.pools[0].queued = 0;
  then.workers[0].task->seconds = 30;
  double delay = 0.1;
  REQUIRE(has(wording::exhaustion(snapshot, then, delay).summary, "a short burst"));
  SUBCASE("the stacks came late") { delay = 3; }
  SUBCASE("every task was old") { then.workers[1].task->seconds = 2; }
  SUBCASE("the queue was old") { then.oldest_queued_seconds = 2; }
  CHECK_HAS(wording::exhaustion(snapshot, then, delay).summary,
            "was exhausted, and had drained by the time of the dump");
}

TEST_CASE("a verdict names the peer that all workers wait on, and a queue that has grown old") {
  auto snapshot = pool_snapshot_of({reading_thread(1), reading_thread(2)}, 20);
  snapshot.threads[0].wait->resource = {
      .kind = model::Resource::Kind::tcp, .name = "10.0.0.1:4001", .peer = "10.0.0.7:3306", .outbound = true};
  snapshot.threads[1].wait->resource = {
      .kind = model::Resource::Kind::tcp, .name = "10.0.0.1:4002", .peer = "10.0.0.7:3306", .outbound = true};
  snapshot.pools[0].oldest_queued_seconds = 12;
  CHECK(verdict_of(snapshot) ==
        "Pool orders is exhausted: all 2 workers are in recvfrom under Db::query, waiting on 10.0.0.7:3306; "
        "with 2 tasks queued, the oldest for 12 s");
  snapshot.threads[1].wait->resource = {
      .kind = model::Resource::Kind::tcp, .name = "10.0.0.1:4002", .peer = "10.0.0.8:3306"};
  CHECK_FALSE(has(verdict_of(snapshot), "waiting on"));
  snapshot.stacks_readable = false;
  CHECK_HAS(verdict_of(snapshot), "exhausted: 2 active and 2 queued; the oldest is task \"price\", at 20 s");
}

TEST_CASE("a lambda that was inlined into a runtime's template is still the application's") {
  const std::pair<const char*, const char*> cases[] = {
      {"threadvitals::Task::operations_for<Shop::pay(std::pair<int, int>) const::{lambda()#2}>()::"
       "{lambda(void*, threadvitals::detail::Runner&)#1}::_FUN(void*, threadvitals::detail::Runner&)",
       "a lambda in Shop::pay"},
      {"std::_Function_handler<void (), (anonymous namespace)::serve(int)::{lambda()#1}>::_M_invoke("
       "std::_Any_data const&)",
       "a lambda in serve"},
      {"std::thread::_State_impl<std::thread::_Invoker<std::tuple<main::$_0> > >::_M_run()",
       "a lambda in main"},
      {"void std::condition_variable::wait<Db::query(int)::{lambda()#1}>(std::unique_lock<std::mutex>&)",
       "Db::query"},
      {"threadvitals::Task::operations_for<void (*)()>()::{lambda(void*)#1}::_FUN(void*)", "Db::query"}};
  for (const auto& [function, wanted] : cases) {
    model::Thread thread = reading_thread(1);
    thread.frames[1].function = function;
    CHECK_HAS(stuck_summary(thread), std::string("in recvfrom under ") + wanted);
  }
}

TEST_CASE("a busy hand-off pool is not exhausted until it has rejected") {
  model::Pool pool{.threads = 1, .active = 1, .queue_capacity = 0};
  CHECK_FALSE(diagnose::is_exhausted(pool));
  pool.rejected.exhausted = 1;
  CHECK(diagnose::is_exhausted(pool));
}

TEST_CASE("a stuck task says what holds it") {
  CHECK(stuck_summary(reading_thread(1)) ==
        "Pool orders has 1 stuck task: task \"price\" has run for 75 s on t1 (1), "
        "and is waiting on I/O in recvfrom under Db::query");
  CHECK_HAS(stuck_summary(blocked_thread(1, 0)), "waiting on the lock g_lock under Bank::pay");
  model::Thread runnable = spinning_thread(1);
  CHECK_HAS(stuck_summary(runnable), "spinning on a CPU in Parser::run");
  runnable.runqueue_share = 0.9;
  CHECK_HAS(stuck_summary(runnable), "is waiting for a CPU in Parser::run");
}

TEST_CASE("a young task, an exempt one and an idle worker are not stuck") {
  auto snapshot = pool_snapshot_of({reading_thread(1), reading_thread(2), parked_thread(3)}, 75);
  auto& workers = snapshot.pools[0].workers;
  workers[0].task->seconds = 59;
  workers[1].task->exempt = true;
  workers[2].task.reset();
  CHECK(stuck_summary(snapshot).empty());
}

TEST_CASE("starvation needs every one of its conditions") {
  auto snapshot = pool_snapshot_of({parked_thread(1), parked_thread(2)}, 75);
  model::Pool& pool = snapshot.pools[0];
  model::Thread& worker = snapshot.threads[1];
  worker.quiet_seconds = 70;
  REQUIRE(diagnose::starvation(snapshot, pool));
  SUBCASE("nothing is queued") { pool.queued = 0; }
  SUBCASE("the pool can grow") { pool.can_grow = true; }
  SUBCASE("a worker is idle") { pool.workers[1].task.reset(); }
  SUBCASE("a wait has a time limit") { worker.wait->timed = true; }
  SUBCASE("a worker waits for I/O") { worker.wait = reading_thread(2).wait; }
  SUBCASE("a long task has only just begun to wait") { worker.quiet_seconds = 2; }
  SUBCASE("the process is stopped") { worker.kernel_state = model::KernelState::stopped; }
  SUBCASE("the process is frozen") { snapshot.frozen = true; }
  SUBCASE("a worker waits for a thread that is merely slow") {
    worker.wait = blocked_thread(2, 3).wait;
    snapshot.threads.push_back(reading_thread(3));
  }
  SUBCASE("one look finds a worker at a lock") {
    worker.quiet_seconds.reset();
    worker.wait = blocked_thread(2, 0).wait;
  }
  CHECK_FALSE(diagnose::starvation(snapshot, pool));
}

TEST_CASE("an exit is unclean only if it leaves tasks behind") {
  const auto pools = pool_snapshot_of({reading_thread(1)}, 1).pools;
  CHECK(wording::unclean_exit(pools, SIGSEGV).value_or(model::Finding()).summary ==
        "The process was killed by SIGSEGV with 1 task running and 2 queued: task \"price\" in pool orders");
  CHECK_FALSE(wording::unclean_exit({{.name = "idle", .workers = {{1, {}}}}}, SIGKILL));
}

}  // namespace threadvitals::test
