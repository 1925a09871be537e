// Priorities, expiry, delays, periodic jobs, coroutines, contexts, kinds, reconfiguration and `drain`, at
// random and all at once. THREADVITALS_STRESS_SEEDS=N runs more scenarios.
#include <array>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <threadvitals/detail/observation.hpp>
#include <threadvitals/reconfigure.hpp>
#include <threadvitals/task_context.hpp>

#include "core/observed.hpp"
#include "core/pool/coroutines.hpp"
#include "core/pools.hpp"

namespace {

thread_local bool is_mixed_worker = false;
/// What `decorate_task` carries.
thread_local std::string decorated_context;

/// What became of one task that has a future.
struct Record {
  std::atomic<int> runs{0};
  std::shared_future<void> future;
  bool may_expire = false;
  bool delayed = false;
  bool has_kind = false;
};

struct MixedScenario {
  explicit MixedScenario(std::mt19937& random) : options(mixed_options(random)), pool(options) {}

  static tv::PoolOptions mixed_options(std::mt19937& random) {
    tv::PoolOptions made = quiet({.name = "mixed"});
    made.max_threads = 1 + random() % 4;
    made.core_threads = random() % (made.max_threads + 1);
    made.queue_capacity = std::array<std::size_t, 5>{0, 1, 7, 200, tv::unbounded}.at(random() % 5);
    made.keep_alive = random() % 2 == 0 ? 100us : 1h;
    made.allow_core_timeout = random() % 2 == 0;
    made.growth = static_cast<tv::Growth>(random() % 2);
    made.rejection = static_cast<tv::Rejection>(random() % 5);
    made.on_worker_start = [] { is_mixed_worker = true; };
    if (random() % 2 == 0) return made;
    made.decorate_task = [](tv::Task task) {
      return tv::Task({}, [task = std::move(task), context = decorated_context]() mutable {
        const std::string before = std::exchange(decorated_context, context);
        task();
        decorated_context = before;
      });
    };
    return made;
  }

  void note_run(const std::string& context, bool decorated = true) {
    if (is_mixed_worker) ++on_workers;
    if (tv::TaskContext::current() != context) ++wrong;
    if (decorated && options.decorate_task && decorated_context != context) ++wrong;
  }
  Record& new_record() {
    const std::lock_guard lock(mutex);
    return records.emplace_back();
  }

  std::atomic<std::uint64_t> on_workers{0};
  std::atomic<std::uint64_t> kinds_on_workers{0};
  std::atomic<std::uint64_t> hops{0};
  std::atomic<std::uint64_t> job_runs{0};
  /// Wrong contexts, early starts, overlaps, and runs after a stop.
  std::atomic<int> wrong{0};
  std::atomic<int> live_coroutines{0};
  std::atomic<std::uint64_t> handed_back{0};
  std::mutex mutex;
  std::deque<Record> records;
  bool has_jobs = false;
  bool drains = false;
  const tv::PoolOptions options;
  tv::ThreadPool pool;
};

Detached mixed_hop(MixedScenario& scenario, std::string context, tv::Priority priority) {
  ++scenario.live_coroutines;
  try {
    co_await scenario.pool.schedule("hop", priority);
    // Under `caller_runs` it goes on outside its task, on the thread that has its contexts anyway.
    scenario.note_run(context);
    ++scenario.hops;
  } catch (const tv::Rejected&) {
    if (tv::TaskContext::current() != context) ++scenario.wrong;
  }
  --scenario.live_coroutines;
}

class MixedCaller {
 public:
  MixedCaller(MixedScenario& scenario, std::mt19937::result_type seed) : scenario_(scenario), random_(seed) {}

  void run(bool may_shut_down) {
    for (int step = 0; step < 200; ++step) try {
        context_ = random_() % 2 == 0 ? "" : "req=" + std::to_string(random_());
        decorated_context = context_;
        std::optional<tv::TaskContext> scope;
        if (!context_.empty()) scope.emplace(context_);
        act(may_shut_down);
      } catch (const tv::Rejected&) {
      }
    end_job();
  }

 private:
  void act(bool may_shut_down) {
    tv::ThreadPool& pool = scenario_.pool;
    const auto action = random_() % 1000;
    if (action < 250) {
      submit({});
    } else if (action < 400) {
      // Most of these stay in the queue, and some run out of time there.
      submit({.kind = "quick", .expires_after = std::chrono::microseconds(1 + random_() % 1000)});
    } else if (action < 720) {
      submit(random_task_options());
    } else if (action < 800) {
      mixed_hop(scenario_, context_, random_priority());
    } else if (action < 860) {
      std::exchange(stop_, std::stop_source()).request_stop();
    } else if (action < 910) {
      // A lost wake-up or a stranded task would hang here.
      if (last_.valid()) CHECK(last_.wait_for(2min) == std::future_status::ready);
    } else if (action < 930) {
      if (scenario_.has_jobs) restart_job();
    } else if (action < 955) {
      const auto max = 1 + random_() % 4;
      tv::reconfigure("threadname=mixed&threads=" + std::to_string(max) + "&corethreads=" +
                      std::to_string(random_() % (max + 1)) + "&queues=" + std::to_string(random_() % 12) +
                      (random_() % 2 == 0 ? "&alive=1ms" : "&alive=1h"));
    } else if (action < 965) {
      // A lost notification would hang here. Jobs might keep the pool busy for ever.
      const bool idle = pool.wait_idle(scenario_.has_jobs ? 100us : 2min);
      if (!scenario_.has_jobs) CHECK(idle);
    } else if (action < 997 || !may_shut_down) {
      const tv::PoolStats stats = pool.stats();
      CHECK(stats.submitted == stats.completed + stats.dropped + stats.active + stats.queued);
      CHECK(stats.expired <= stats.dropped);
    } else if (action == 997) {
      pool.shutdown();
    } else {
      scenario_.handed_back += pool.shutdown_now().size();
    }
  }

  tv::Priority random_priority() { return static_cast<tv::Priority>(random_() % 3); }

  tv::TaskOptions random_task_options() {
    tv::TaskOptions options{.label = "mixed", .priority = random_priority()};
    if (random_() % 4 == 0) options.kind = "kind " + std::to_string(random_() % 40);
    if (random_() % 4 == 0) options.delay = std::chrono::microseconds(random_() % 500);
    if (random_() % 3 == 0) options.expires_after = std::chrono::microseconds(random_() % 300);
    if (random_() % 3 == 0) options.stop_token = stop_.get_token();
    return options;
  }

  void submit(const tv::TaskOptions& options) {
    Record& record = scenario_.new_record();
    record.may_expire = options.expires_after || options.stop_token.stop_possible();
    record.delayed = options.delay > 0s;
    record.has_kind = !options.kind.empty();
    const auto due = std::chrono::steady_clock::now() +
                     std::chrono::duration_cast<std::chrono::nanoseconds>(options.delay);
    const auto work = [&record, &scenario = scenario_, context = context_, due, slow = random_() % 8 == 0] {
      ++record.runs;
      if (record.has_kind && is_mixed_worker) ++scenario.kinds_on_workers;
      scenario.note_run(context);
      if (std::chrono::steady_clock::now() < due) ++scenario.wrong;
      if (slow) std::this_thread::sleep_for(50us);
    };
    last_ = record.future = scenario_.pool.submit(options, work).share();
  }

  void restart_job() {
    end_job();
    job_is_wanted_ = true;
    job_ = scenario_.pool.every(200us, random_task_options(), [this, context = context_] {
      if (job_is_running_.exchange(true)) ++scenario_.wrong;
      scenario_.note_run(context, false);
      std::this_thread::yield();
      if (!job_is_wanted_) ++scenario_.wrong;
      job_is_running_ = false;
      if (++scenario_.job_runs % 5 == 0) throw std::runtime_error("injected");
    });
  }
  void end_job() {
    job_.cancel();
    job_is_wanted_ = false;
  }

  MixedScenario& scenario_;
  std::mt19937 random_;
  std::string context_;
  std::stop_source stop_;
  std::shared_future<void> last_;
  std::atomic<bool> job_is_wanted_{false};
  std::atomic<bool> job_is_running_{false};
  tv::Periodic job_;
};

struct Outcomes {
  std::uint64_t ran = 0;
  std::uint64_t expired = 0;
  std::uint64_t not_yet_due = 0;
  std::uint64_t broken = 0;
};

Outcomes checked_outcomes(const std::deque<Record>& records) {
  Outcomes outcomes;
  for (const Record& record : records) {
    int expected_runs = 0;
    if (record.future.valid()) try {
        REQUIRE(record.future.wait_for(0s) == std::future_status::ready);
        record.future.get();
        expected_runs = 1;
        ++outcomes.ran;
      } catch (const tv::Expired&) {
        REQUIRE(record.may_expire);
        ++outcomes.expired;
      } catch (const tv::Rejected&) {
        REQUIRE(record.delayed);
        ++outcomes.not_yet_due;
      } catch (const std::future_error&) {
        ++outcomes.broken;
      }
    REQUIRE(record.runs == expected_runs);
  }
  return outcomes;
}

std::uint64_t runs_timed_by_kind() {
  std::uint64_t runs = 0;
  for (const auto& kind : observed("mixed").kinds) {
    const std::uint64_t own = std::reduce(kind.run.counts.begin(), kind.run.counts.end());
    REQUIRE(own == std::reduce(kind.wait.counts.begin(), kind.wait.counts.end()));
    runs += own;
  }
  return runs;
}

/// A new worker may reuse the id of a caller that has requested a stop and ended.
tv::PoolStats run_callers(MixedScenario& scenario, std::mt19937& random, bool may_shut_down) {
  std::vector<std::jthread> callers(1 + random() % 4);
  for (std::jthread& caller : callers)
    caller = std::jthread([&, seed = random()] { MixedCaller(scenario, seed).run(may_shut_down); });
  callers.clear();
  // Without `drain`, the shutdown finds delayed tasks.
  REQUIRE((scenario.drains ? tv::drain(2min) : scenario.pool.wait_idle(2min)));
  return drained(scenario.pool);
}

}  // namespace

TEST_CASE("with every option at once, each accepted task runs once, expires or is handed back") {
  const char* wanted = std::getenv("THREADVITALS_STRESS_SEEDS");
  const int seeds = wanted != nullptr ? std::stoi(wanted) : 60;
  const tv::detail::LogReceiver ignores_changes([](std::string_view) {});
  Outcomes total;
  std::uint64_t hops = 0;
  std::uint64_t job_runs = 0;
  std::uint64_t kind_runs = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    MixedScenario scenario(random);
    // A periodic run has no future to tell its fate, so the counts are exact only without jobs.
    scenario.has_jobs = seed % 3 == 0;
    scenario.drains = seed % 4 == 1;
    const tv::PoolStats stats = run_callers(scenario, random, seed % 2 == 0);
    const Outcomes outcomes = checked_outcomes(scenario.records);
    total.ran += outcomes.ran;
    total.expired += outcomes.expired;
    hops += scenario.hops;
    job_runs += scenario.job_runs;
    const std::uint64_t timed_by_kind = runs_timed_by_kind();
    kind_runs += timed_by_kind;
    REQUIRE(scenario.wrong == 0);
    if (scenario.drains) REQUIRE(outcomes.not_yet_due == 0);
    REQUIRE(scenario.live_coroutines == 0);
    REQUIRE(stats.submitted == stats.completed + stats.dropped);
    REQUIRE(stats.threads + stats.active + stats.queued == 0);
    const tv::Rejection policy = scenario.options.rejection;
    if (policy == tv::Rejection::abort || policy == tv::Rejection::block)
      REQUIRE(outcomes.broken <= scenario.handed_back);
    if (scenario.has_jobs) continue;
    REQUIRE(stats.completed == scenario.on_workers);
    REQUIRE(timed_by_kind == scenario.kinds_on_workers);
    REQUIRE(stats.expired == outcomes.expired);
    if (policy != tv::Rejection::discard_oldest)
      REQUIRE(stats.dropped == outcomes.expired + outcomes.not_yet_due + scenario.handed_back);
  }
  CHECK(total.ran > 0);
  CHECK(total.expired > 0);
  CHECK(hops > 0);
  CHECK(job_runs > 0);
  CHECK(kind_runs > 0);
}
