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
#include "core/pool/parking_lot.hpp"
#include "core/pool/tagging.hpp"
#include "core/pool/task_queue.hpp"
#include "core/threading/worker_signals.hpp"
#include "ledger/account.hpp"

namespace threadvitals::pool {

class Worker;

/// Why a task was not accepted.
struct Refusal {
  ledger::RejectReason reason = ledger::RejectReason::exhausted;
  /// Why no thread could be started.
  int error = 0;
};

/// A thread pool's state, shared by the `ThreadPool` and its workers: which tasks it admits, and how
/// many threads it has.
///
/// There is one rule for admission: open tasks < threads + queue capacity. So a free worker counts as room,
/// even while it is still waking up. In terms of the queue that is `position < finished + admission limit`,
/// where `finished` only grows and the limit changes only under the mutex. A submit that passes this test
/// takes no lock.
///
/// Any thread may call any member.
class Executor : public std::enable_shared_from_this<Executor> {
 public:
  explicit Executor(PoolOptions options);

  /// The options that are also in `LiveSettings` keep their initial values here.
  const PoolOptions& options() const { return options_; }
  const ledger::Account& account() const { return account_; }

  // Admission. A task that is refused is left as it was.

  std::optional<Refusal> offer(Task& task);
  /// Waits while the pool is exhausted. The caller holds a reference, since the task may destroy the pool.
  std::optional<Refusal> offer_until_accepted(Task& task);
  /// Counts the rejection and tells observers. Fills `counts`, if given, with the numbers at the time.
  void reject(const Refusal& refusal, ledger::Counts* counts = nullptr);
  /// False if no task was waiting.
  bool evict_oldest();

  // Settings that change while it runs.

  /// These two take no lock.
  LiveSettings live_settings() const;
  std::size_t queue_capacity() const { return record_.queue_capacity.get(); }
  /// Takes what `fitted_change` returns.
  void apply(const LiveSettings& settings);
  /// False with no queue, and while a queue that has shrunk still holds more than its capacity.
  bool makes_room_by_evicting() const;

  // ExitGuard cycle.

  std::size_t prestart_core_threads();
  void resize(std::size_t core_threads, std::size_t max_threads);
  void shutdown();
  std::vector<Task> shutdown_now();
  bool await_termination(std::chrono::steady_clock::time_point deadline);
  /// For the destructor of the `ThreadPool`.
  void drain_and_join() noexcept;
  ledger::Counts counts() const;

 private:
  friend Worker;
  enum class Retirement { surplus, timed_out, drained };

  template <class Reach>
  TaskQueue::Claim claim_below(Reach limit, std::uint64_t now, std::int64_t& finished);
  bool enqueue(Task& task, std::uint64_t now);
  std::optional<Refusal> offer_under_lock(Task& task, std::uint64_t now);
  bool has_room() const noexcept;
  void wait_for_more_room() const;

  // For workers.

  bool retire(Worker& worker, Retirement why) noexcept;
  /// Returns true if the worker's thread must replace itself, since no other thread could be started.
  bool record_death(Worker& worker, ledger::DeathCause cause) noexcept;
  void thread_ending() noexcept;

  // These need the mutex.

  std::int64_t threads() const { return static_cast<std::int64_t>(record_.threads.get()); }
  /// Tasks at positions below `finished` plus this have a worker, or had one.
  std::int64_t served_limit() const;
  /// Tasks that have no worker; if negative, workers that have no task.
  std::int64_t backlog() const;
  /// Returns an errno value. On success the task, if any, is the new worker's.
  int start_worker(Task* task, std::uint64_t queued_at) noexcept;
  /// Starts the threads that accepted tasks still need. Returns false if there are tasks and no thread at
  /// all.
  bool start_missing_workers() noexcept;
  void set_sizes(std::size_t core_threads, std::size_t max_threads) noexcept;
  void publish_limits(std::int64_t threads) noexcept;
  void close() noexcept;
  void note_termination() noexcept;
  std::vector<Task> take_backlog();
  ledger::Counts counts_when_full() const;
  void report_exhaustion(ledger::ExhaustionTrigger trigger) noexcept;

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

  /// An old value of `finished`, so that producers seldom read the workers' cache line.
  alignas(64) std::atomic<std::int64_t> known_finished_{0};

  TaskQueue queue_;
  ParkingLot idle_workers_{ParkingLot::Order::last_in_first_out};
  ParkingLot blocked_submitters_{ParkingLot::Order::first_in_first_out};
  std::stop_source stop_;

  /// Guards the account and what follows. No user code runs under it, a task's move constructor aside.
  alignas(64) mutable std::mutex mutex_;
  std::condition_variable terminated_;
  std::int64_t core_;
  std::int64_t max_;
  WorkerSignals worker_signals_;
  std::uint64_t threads_named_ = 0;
  /// Includes threads that have left the pool and are running their last hooks.
  std::size_t live_threads_ = 0;
  /// Each thread that ends joins the one before it, so at most one is left to join.
  std::optional<pthread_t> last_ended_;
  bool nobody_joins_ = false;
};

}  // namespace threadvitals::pool
