#include "observer/watch/scheduler.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <latch>
#include <threadvitals/detail/observation.hpp>
#include <threadvitals/thread_pool.hpp>

#include "observer/watch/ledger_listener.hpp"
#include "observer/watch/service_totals.hpp"
#include "observer/watch/watched_processes.hpp"
#include "support/eventually.hpp"

namespace threadvitals::test {
namespace {

/// It is never due again, so it runs only when it is woken.
struct CountingJob : watch::Scheduler::Job {
  base::Clock::time_point run(base::Clock::time_point now) noexcept override {
    ++runs;
    may_end.wait();
    return now + std::chrono::hours(24);
  }

  explicit CountingJob(bool blocks = false) : may_end(blocks ? 1 : 0) {}

  std::atomic<int> runs = 0;
  std::latch may_end;
};

}  // namespace

TEST_CASE("jobs that block hold up no other job, nor their removal, nor the scheduler's end") {
  const std::array blocked{std::make_shared<CountingJob>(true), std::make_shared<CountingJob>(true),
                           std::make_shared<CountingJob>(true)};
  {
    watch::Scheduler scheduler(std::chrono::milliseconds(1));
    for (const auto& job : blocked) scheduler.add(job);
    const auto other = std::make_shared<CountingJob>();
    scheduler.add(other);
    CHECK(eventually([&] { return other->runs == 1; }));
    scheduler.remove(*blocked[0]);
    scheduler.wake(*other);
    CHECK(eventually([&] { return other->runs == 2; }));
  }
  for (const auto& job : blocked) job->may_end.count_down();
  for (const auto& job : blocked) CHECK(eventually([&] { return job.use_count() == 1; }));
}

TEST_CASE("a job that is woken while it runs is run again") {
  watch::Scheduler scheduler(std::nullopt);
  const auto job = std::make_shared<CountingJob>(true);
  scheduler.add(job);
  CHECK(eventually([&] { return job->runs == 1; }));
  scheduler.wake(*job);
  job->may_end.count_down();
  CHECK(eventually([&] { return job->runs == 2; }));
}

TEST_CASE("a rejection wakes the jobs of more ledgers than one thread can sleep on") {
  std::latch released(1);
  ThreadPool pool(PoolOptions::fixed("orders", 1, 1));
  watch::Scheduler scheduler(std::nullopt);
  watch::LedgerListener listener(scheduler);
  std::vector<std::shared_ptr<CountingJob>> jobs(200);
  for (auto& job : jobs) {
    job = std::make_shared<CountingJob>();
    scheduler.add(job);
    // Where this is so, each job sleeps on its ledger itself.
    if (!listener.add(*job, snapshot::PoolSource::of_memory(detail::ledger_memory()))) {
      MESSAGE("skipped: there is no futex_waitv");
      return;
    }
  }
  const auto all_have_run = [&](int times) {
    return eventually(
        [&] { return std::ranges::all_of(jobs, [&](const auto& job) { return job->runs >= times; }); });
  };
  REQUIRE(all_have_run(1));
  while (pool.try_execute([&] { released.wait(); })) {
  }
  CHECK(all_have_run(2));
  released.count_down();
}

TEST_CASE("the CPU budget slows down dear processes until they fit, and never a cheap one") {
  using namespace std::chrono_literals;
  watch::WatchedProcesses watched;
  std::vector<base::Clock::time_point> due(100);
  for (int pid = 0; pid <= 100; ++pid) watched.add(pid);
  base::Clock::time_point now = base::Clock::now();
  std::chrono::duration<double> spent{};
  constexpr int seconds = 2000;
  for (int second = 0; second < seconds; ++second, now += 1s) {
    REQUIRE(watched.pay(20us, now) < 1s);
    for (base::Clock::time_point& time : due) {
      if (now < time) continue;
      time = now + watched.pay(5ms, now);
      spent += 5ms;
    }
  }
  CHECK(spent.count() / seconds == doctest::Approx(watch::WatchedProcesses::cpu_share).epsilon(0.005));
}

TEST_CASE(
    "a service's counters do not fall when a pool or a process goes, and a gone name lasts five minutes") {
  watch::ServiceTotals<model::Pool> totals;
  const base::Clock::time_point now = base::Clock::now();
  totals.update(1, {{.id = 1, .name = "io", .threads = 2, .submitted = 10, .oldest_queued_seconds = 3}}, now);
  totals.update(2, {{.id = 1, .name = "io", .threads = 3, .submitted = 5, .oldest_queued_seconds = 1}}, now);
  CHECK(totals.sum(now).at(0).threads == 5);
  CHECK(totals.sum(now).at(0).oldest_queued_seconds == 3);
  // As after an exec.
  totals.update(2, {{.id = 1, .name = "io", .threads = 1, .submitted = 1}, {.id = 2, .name = "jobs"}}, now);
  CHECK(totals.sum(now).at(0).submitted == 16);
  totals.remove(2, now);
  CHECK(totals.sum(now).size() == 2);
  const std::vector<model::Pool> later = totals.sum(now + std::chrono::minutes(5));
  REQUIRE(later.size() == 1);
  CHECK(later[0].submitted == 16);
  CHECK(later[0].threads == 2);
}

TEST_CASE("a service's seconds do not fall by their last bit when a process leaves") {
  watch::ServiceTotals<model::ThreadGroup> totals;
  const base::Clock::time_point now = base::Clock::now();
  // As doubles, 0.1 + 0.2 + 0.3 is more than 0.2 + 0.3 + 0.1.
  totals.update(1, {{.name = "worker", .cpu_seconds = 0.1}}, now);
  totals.update(2, {{.name = "worker", .cpu_seconds = 0.2}}, now);
  totals.update(3, {{.name = "worker", .cpu_seconds = 0.3}}, now);
  const double before = totals.sum(now).at(0).cpu_seconds;
  CHECK(before == doctest::Approx(0.6));
  totals.remove(1, now);
  CHECK(totals.sum(now).at(0).cpu_seconds == before);
}

}  // namespace threadvitals::test
