// `ThreadPool`: the rejection policies, over an `Executor`.
#include <threadvitals/thread_pool.hpp>

#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>

#include "core/pool/executor.hpp"
#include "core/pool/live_pools.hpp"
#include "core/pool/periodic_job.hpp"
#include "core/pool/task_wrappers.hpp"
#include "core/reporting/label.hpp"
#include "core/reporting/open_work.hpp"
#include "core/reporting/stats.hpp"
#include "core/reporting/thread_context.hpp"
#include "core/threading/deadline.hpp"

namespace threadvitals {
namespace {

std::string headline_of(const pool::Refusal& refusal) {
  switch (refusal.reason) {
    case ledger::RejectReason::shutdown:
      return "Thread pool is shut down!";
    case ledger::RejectReason::spawn_failed:
      return "Thread pool cannot start a thread (" + std::generic_category().message(refusal.error) + ")!";
    default:
      return refusal.delayed ? "Thread pool is EXHAUSTED! Its delayed_capacity is used up."
                             : "Thread pool is EXHAUSTED!";
  }
}

[[noreturn]] void throw_rejected(pool::Executor& executor, const pool::Refusal& refusal) {
  using std::to_string;
  constexpr std::array states{"running", "shutting_down", "terminated"};
  ledger::Counts counts;
  executor.reject(refusal, &counts);
  const std::string message =
      headline_of(refusal) + " Thread Name: " + executor.account().name() +
      ", Pool Size: " + to_string(counts.threads) + " (active: " + to_string(counts.active) +
      ", core: " + to_string(counts.core_threads) + ", max: " + to_string(counts.max_threads) +
      ", largest: " + to_string(counts.largest) + "), Task: " + to_string(counts.submitted) +
      " (completed: " + to_string(counts.completed) + "), Queue: " + to_string(counts.queued) +
      " (capacity: " + (counts.queue_capacity == unbounded ? "unbounded" : to_string(counts.queue_capacity)) +
      "), State: " + states.at(static_cast<std::size_t>(counts.state)) +
      ", Process: " + program_invocation_short_name + " (pid " + to_string(::getpid()) + ")";
  throw Rejected(static_cast<Rejected::Reason>(refusal.reason), pool::one_line(message));
}

void apply_policy(pool::Executor& executor, Task& task, pool::ScheduledPtr& terms, pool::Refusal refusal) {
  const PoolOptions& options = executor.options();
  // `caller_runs` and `on_rejected` may run the task here.
  pool::KeptLabels callers_labels;
  if (options.on_rejected) {
    ledger::Counts counts;
    executor.reject(refusal, &counts);
    options.on_rejected(std::move(task), pool::stats_of(counts));
    return;
  }
  if (refusal.delayed &&
      (options.rejection == Rejection::block || options.rejection == Rejection::caller_runs)) {
    // Neither may run the task early.
    const std::optional<pool::Refusal> again = executor.offer_until_due(task, terms);
    if (!again) return;
    refusal = *again;
  }
  switch (options.rejection) {
    case Rejection::abort:
      throw_rejected(executor, refusal);
    case Rejection::block:
      if (refusal.reason != ledger::RejectReason::exhausted) throw_rejected(executor, refusal);
      if (const auto last = executor.offer_until_accepted(task, terms)) throw_rejected(executor, *last);
      return;
    case Rejection::caller_runs:
      executor.reject(refusal);
      if (refusal.reason != ledger::RejectReason::shutdown) task();
      break;
    case Rejection::discard:
      executor.reject(refusal);
      break;
    case Rejection::discard_oldest:
      executor.reject(refusal);
      if (refusal.reason == ledger::RejectReason::shutdown || executor.replace_oldest(task, terms)) break;
      // The queue may have drained since the refusal, and others may have filled it again.
      if (refusal.delayed ? executor.offer_delayed(task, terms) : executor.offer(task, terms))
        executor.replace_oldest(task, terms);
      break;
  }
  task.reset();
}

[[noreturn]] void throw_empty_task() {
  throw std::invalid_argument("threadvitals: the task is empty: it has run, or been moved from");
}

/// Gives the task these terms, and the calling thread's context. It loses any deadline from an earlier pool.
[[gnu::always_inline]] inline void annotate(Task& task, std::uint64_t deadline = 0,
                                            std::string_view kind = {}) {
  if (pool::thread_context.current != nullptr) [[unlikely]] {
    task.set_terms(deadline, kind, detail::ContextRef::current());
  } else if (deadline != 0 || !kind.empty() || task.has_terms()) {
    task.set_terms(deadline, kind, {});
  }
}

bool is_delayed(const TaskOptions& options) { return options.delay > options.delay.zero(); }

/// Wraps the task as the options ask, and offers it. `terms` stays null for a task that the queue can hold.
[[gnu::always_inline]] inline std::optional<pool::Refusal> offer_with(pool::Executor& executor,
                                                                      const TaskOptions& options, Task& task,
                                                                      pool::ScheduledPtr& terms) {
  if (options.stop_token.stop_possible()) pool::link_stop_token(task, options.stop_token);
  if (const auto& decorator = executor.options().decorate_task) pool::decorate(task, decorator);
  const std::chrono::duration<double> patience = options.expires_after.value_or(std::chrono::hours::max());
  if (options.priority == Priority::normal && !is_delayed(options) && patience > patience.zero() &&
      !options.stop_token.stop_possible()) {
    const ledger::Clock& clock = executor.account().clock();
    const std::uint64_t now = clock.now();
    // A longer time might not fit in ticks.
    constexpr std::chrono::years never(10);
    annotate(task, patience < never ? now + clock.ticks(patience.count()) : 0, options.kind);
    return executor.offer(task, now);
  }
  annotate(task, 0, options.kind);
  terms = std::make_unique<pool::ScheduledTask>(executor, options, pool::deadline_after(options.delay));
  return is_delayed(options) ? executor.offer_delayed(task, terms) : executor.offer(task, terms);
}

}  // namespace

ThreadPool::ThreadPool(PoolOptions options)
    : executor_(std::make_shared<pool::Executor>(std::move(options))) {
  pool::add_to_drain(executor_);
  pool::add_live_pool(executor_);
}

ThreadPool::~ThreadPool() {
  if (executor_->account().inherited()) {
    // The parent's threads were using it at the fork, so it is in no state to be destroyed: forget it.
    ::new (&executor_) std::shared_ptr<pool::Executor>;
    return;
  }
  executor_->drain_and_join();
  pool::remove_live_pool(*executor_);
}

void ThreadPool::execute(Task&& task) {
  if (!task) throw_empty_task();
  pool::Executor& executor = *executor_;
  if (const auto& decorator = executor.options().decorate_task) [[unlikely]]
    pool::decorate(task, decorator);
  annotate(task);
  if (const auto refusal = executor.offer(task)) {
    pool::ScheduledPtr no_terms;
    apply_policy(*executor.shared_from_this(), task, no_terms, *refusal);
  }
}

bool ThreadPool::try_execute(Task&& task) {
  if (!task) throw_empty_task();
  Task* original = nullptr;
  if (const auto& decorator = executor_->options().decorate_task) [[unlikely]]
    original = &pool::decorate(task, decorator);
  annotate(task);
  const auto refusal = executor_->offer(task);
  if (!refusal) return true;
  executor_->reject(*refusal);
  if (original != nullptr) task = Task(std::move(*original));
  return false;
}

void ThreadPool::execute_with(const TaskOptions& options, Task&& task) {
  pool::Executor& executor = *executor_;
  pool::ScheduledPtr terms;
  const auto refusal = offer_with(executor, options, task, terms);
  if (!refusal) return;
  // With no timer thread, a policy could only run the task early.
  if (is_delayed(options) && refusal->reason == ledger::RejectReason::spawn_failed)
    throw_rejected(executor, *refusal);
  apply_policy(*executor.shared_from_this(), task, terms, *refusal);
}

bool ThreadPool::try_execute_with(const TaskOptions& options, Task&& task) {
  pool::ScheduledPtr terms;
  const auto refusal = offer_with(*executor_, options, task, terms);
  if (refusal) executor_->reject(*refusal);
  return !refusal;
}

Periodic ThreadPool::start_job(std::chrono::duration<double> period, const TaskOptions& options,
                               Task&& function) {
  const std::chrono::nanoseconds interval = pool::bounded_wait(period);
  if (interval.count() == 0)
    throw std::invalid_argument("threadvitals: the period of every() must be more than 0");
  auto job = std::make_shared<pool::PeriodicJob>(*executor_, interval, options, std::move(function));
  pool::add_to_drain(job);
  if (const auto refusal = job->schedule(*executor_)) throw_rejected(*executor_, *refusal);
  return Periodic(std::move(job));
}

bool ThreadPool::wait_idle(std::chrono::duration<double> timeout) {
  return executor_->wait_idle(pool::deadline_after(timeout));
}

std::size_t ThreadPool::prestart_core_threads() { return executor_->prestart_core_threads(); }

void ThreadPool::resize(std::size_t core_threads, std::size_t max_threads) {
  executor_->resize(core_threads, max_threads);
}

void ThreadPool::shutdown() { executor_->shutdown(); }

std::vector<Task> ThreadPool::shutdown_now() { return executor_->shutdown_now(); }

bool ThreadPool::await_termination(std::chrono::duration<double> timeout) {
  return executor_->await_termination(pool::deadline_after(timeout));
}

PoolStats ThreadPool::stats() const { return pool::stats_of(executor_->counts()); }

void detail::set_stuck_after(ThreadPool& pool, std::chrono::nanoseconds limit) noexcept {
  pool::suggest_stuck_after(*pool.executor_, limit);
}

}  // namespace threadvitals
