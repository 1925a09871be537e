#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include <threadvitals/pool_options.hpp>

#include "core/options/pool_change.hpp"
#include "core/pool/alarm.hpp"
#include "core/pool/parking_lot.hpp"
#include "core/pool/priority_lists.hpp"
#include "core/pool/tagging.hpp"
#include "core/pool/task_queue.hpp"
#include "core/reporting/open_work.hpp"
#include "core/threading/worker_signals.hpp"
#include "ledger/account.hpp"

namespace threadvitals::pool {

class Worker;

/// Why a task was not accepted.
struct Refusal {
  ledger::RejectReason reason = ledger::RejectReason::exhausted;
  /// Why no thread could be started.
  int error = 0;
  /// It is the room for delayed tasks that is exhausted, so workers may be free.
  bool delayed = false;
};

/// A thread pool's state, shared by the `ThreadPool` and its workers: which tasks it admits, and how
/// many threads it has.
///
/// There is one rule for admission: open tasks < threads + queue capacity. So a free worker counts as room,
/// even while it is still waking up. In terms of the queue that is `position < finished + admission limit`,
/// where `finished` only grows and the limit changes only under the mutex. A submit that passes this test
/// takes no lock.
///
/// A task whose only option is a deadline takes that path too, and the worker that finds it overdue drops it.
/// The pool remembers only the earliest such deadline. When that comes, whatever is still queued moves to the
/// lists, from which an expired task can leave out of turn.
///
/// Any thread may call any member.
class Executor : public std::enable_shared_from_this<Executor> {
 public:
  explicit Executor(PoolOptions options);

  /// The options that are also in `LiveSettings` keep their initial values here.
  const PoolOptions& options() const { return options_; }
  const ledger::Account& account() const { return account_; }

  // Admission. A task that is refused is left as it was. `terms` is null for a task that the queue can hold.
  // Otherwise it has the task's priority and deadline, and may be taken if the task is.

  std::optional<Refusal> offer(Task& task) { return offer(task, account_.clock().now()); }
  std::optional<Refusal> offer(Task& task, std::uint64_t now);
  std::optional<Refusal> offer(Task& task, ScheduledPtr& terms);
  /// The task joins the queue when `terms` says that it is due.
  std::optional<Refusal> offer_delayed(Task& task, ScheduledPtr& terms);
  /// Waits for room among the delayed tasks. If the task comes due first, it is offered like any other.
  std::optional<Refusal> offer_until_due(Task& task, ScheduledPtr& terms);
  /// Waits while the pool is exhausted. The caller holds a reference, since the task may destroy the pool.
  std::optional<Refusal> offer_until_accepted(Task& task, ScheduledPtr& terms);
  /// Counts the rejection and tells observers. Fills `counts`, if given, with the numbers at the time.
  void reject(const Refusal& refusal, ledger::Counts* counts = nullptr);
  /// Drops the oldest queued task of the lowest priority, and accepts this one in its place. False if none is
  /// queued, or all have a higher priority.
  bool replace_oldest(Task& task, ScheduledPtr& terms);
  /// The task's stop token has been triggered.
  void note_stopped(ScheduledTask& task) noexcept;

  // Settings that change while it runs.

  /// These two take no lock.
  LiveSettings live_settings() const;
  std::size_t queue_capacity() const { return record_.queue_capacity.get(); }
  /// Takes what `fitted_change` returns.
  void apply(const LiveSettings& settings);

  // Life cycle.

  std::size_t prestart_core_threads();
  void resize(std::size_t core_threads, std::size_t max_threads);
  void shutdown();
  std::vector<Task> shutdown_now();
  bool await_termination(std::chrono::steady_clock::time_point deadline);
  bool wait_idle(std::chrono::steady_clock::time_point deadline);
  bool is_open() const noexcept { return !account_.inherited() && !queue_.closed(); }
  /// For the destructor of the `ThreadPool`.
  void drain_and_join() noexcept;
  ledger::Counts counts() const;
  OpenWork drain_step();

 private:
  friend Worker;
  enum class Retirement { surplus, timed_out, drained };

  template <class Reach>
  TaskQueue::Claim claim_below(Reach limit, std::uint64_t now, std::int64_t& finished);
  bool enqueue(Task& task, std::uint64_t now);
  /// Polls before it sleeps, since a task's turn under the mutex is much shorter than a sleep.
  std::unique_lock<std::mutex> lock_for_one_task() noexcept;
  /// Stale tasks go to `dropped`, for the caller to destroy.
  std::optional<Refusal> offer_under_lock(Task& task, ScheduledPtr& terms, std::uint64_t now,
                                          TaskList& dropped);
  /// Returns early, with the pool still exhausted, if there are tasks in `dropped`.
  std::optional<Refusal> offer_while_blocked(Task& task, ScheduledPtr& terms, TaskList& dropped);
  /// No queued task expires before this. If it is `exact`, one does expire then.
  Instant next_deadline(bool exact);
  /// On the timer thread.
  void on_alarm() noexcept;
  bool has_room() const noexcept;
  void wait_for_more_room() const;

  // For workers.

  bool has_queued_tasks() const noexcept { return !queue_.empty() || lists_.in_use(); }
  /// Moves the next task into the empty `task`. If that has expired, it stays in the result instead.
  PriorityLists::Taken take_by_priority(Worker& worker, Task& task) noexcept;
  /// The worker has found its task overdue, and will drop it.
  void count_overdue(Worker& worker, Task& task) noexcept;
  /// A worker has run out of tasks.
  void note_free_worker() noexcept;
  bool retire(Worker& worker, Retirement why) noexcept;
  /// Returns true if the worker's thread must replace itself, since no other thread could be started.
  bool record_death(Worker& worker, ledger::DeathCause cause) noexcept;
  void thread_ending(const Worker& worker) noexcept;

  // These need the mutex.

  std::int64_t threads() const { return static_cast<std::int64_t>(record_.threads.get()); }
  /// Tasks at positions below `finished` plus this have a worker, or had one.
  std::int64_t served_limit() const;
  /// Tasks that have no worker; if negative, workers that have no task.
  std::int64_t backlog() const;
  /// A task that was set aside is no backlog, but its future is not ready until a worker destroys it.
  bool needs_worker() const { return backlog() > 0 || lists_.has_set_aside(); }
  /// Returns an errno value. On success the task, if any, is the new worker's.
  int start_worker(Task* task, std::uint64_t queued_at) noexcept;
  /// Starts the threads that accepted tasks still need. Returns false if there are tasks and no thread at
  /// all.
  bool start_missing_workers() noexcept;
  void set_sizes(std::size_t core_threads, std::size_t max_threads) noexcept;
  void publish_limits(std::int64_t threads) noexcept;
  void close() noexcept;
  void note_termination() noexcept;
  void wake_blocked_submitters() noexcept;
  bool is_idle() const noexcept;
  void notify_if_idle() noexcept;
  void take_backlog(std::vector<Task>& tasks, TaskList& emptied);
  TaskQueue::Claim claim_past_capacity(std::uint64_t now);
  void list(const TaskQueue::Claim& claim, ScheduledPtr task, std::uint64_t now) noexcept;
  /// Queues a task for which the caller has claimed a position, and returns the wake-up for a worker.
  ParkingLot::Wakeup queue(const TaskQueue::Claim& claim, Task& task, ScheduledPtr& terms,
                           std::uint64_t now) noexcept;
  void add_delayed(Task& task, ScheduledPtr& terms) noexcept;
  /// Returns an errno value if there is no timer thread.
  int ring_by(Instant time) noexcept;
  void count_expired(Task& task) noexcept;
  void count_expired(ScheduledTask& task) noexcept;
  /// A task with this deadline, or 0, has a position in the queue.
  void expect_deadline(std::uint64_t deadline) noexcept;
  void list_queued_deadlines() noexcept;
  Instant earliest_deadline() const noexcept;
  /// Counts the queued tasks that have expired or been stopped as dropped, so that no observer takes them for
  /// a backlog. Destroying them runs the user's code, which is left to the next worker or submitter.
  void set_stale_aside() noexcept;
  /// False if no queued task was stale.
  bool drop_stale(TaskList& dropped) noexcept;
  /// False if memory is short.
  bool queue_due_tasks(std::size_t most, TaskList& cancelled_runs) noexcept;
  /// Queues every task whose time has come, since the timer thread may be late.
  void catch_up_with_timer(TaskList& cancelled_runs) noexcept;
  void drop_delayed(TaskList& dropped) noexcept;
  ScheduledPtr take_delayed(ScheduledTask& task) noexcept;
  ledger::Counts counts_at(const Refusal& refusal) const;
  void report_exhaustion(ledger::ExhaustionTrigger trigger, const Refusal& refusal) noexcept;

  static std::int64_t capacity_of(std::size_t queue_capacity);

  const PoolOptions options_;
  /// Guarded by the mutex.
  std::int64_t capacity_;
  std::atomic<std::chrono::nanoseconds> keep_alive_{options_.keep_alive};
  ledger::Account account_;
  ledger::PoolRecord& record_;
  LiveTag<ledger::PoolTag> tag_;

  // Copies of state that the mutex guards, for threads that hold no lock.
  alignas(64) std::atomic<std::int64_t> admission_limit_{0};
  std::atomic<bool> surplus_{false};
  std::atomic<bool> may_time_out_{false};
  /// Goes up whenever those copies are published, so that a thread about to park can tell that they changed.
  std::atomic<std::uint64_t> revision_{0};
  /// No task in the queue has an earlier deadline, except while its submitter is on its way to lower this.
  std::atomic<std::uint64_t> queue_deadline_{ledger::none};
  /// Threads in `wait_idle`.
  std::atomic<unsigned> idle_watchers_{0};

  /// An old value of `finished`, so that producers seldom read the workers' cache line.
  alignas(64) std::atomic<std::int64_t> known_finished_{0};

  TaskQueue queue_;
  PriorityLists lists_{queue_, record_, account_.clock()};
  ParkingLot idle_workers_{ParkingLot::Order::last_in_first_out};
  ParkingLot blocked_submitters_{ParkingLot::Order::first_in_first_out};
  std::stop_source stop_;

  /// Guards the account and what follows. No user code runs under it, a task's move constructor aside.
  alignas(64) mutable std::mutex mutex_;
  std::condition_variable terminated_;
  std::condition_variable became_idle_;
  /// Owns its tasks. It is empty once the queue is closed.
  Timetable delayed_;
  /// Those of them that are runs of periodic jobs.
  std::size_t delayed_runs_ = 0;
  /// Made for the first task with a delay or a deadline.
  std::unique_ptr<Alarm> alarm_;
  Instant rings_at_ = Instant::max();
  std::int64_t core_;
  std::int64_t max_;
  WorkerSignals worker_signals_;
  std::uint64_t threads_named_ = 0;
  /// Includes threads that have left the pool and are running their last hooks.
  std::vector<const Worker*> workers_;
  /// Each thread that ends joins the one before it, so at most one is left to join.
  std::optional<pthread_t> last_ended_;
  bool nobody_joins_ = false;
};

}  // namespace threadvitals::pool
