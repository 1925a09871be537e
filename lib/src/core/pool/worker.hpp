#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>

#include <threadvitals/task.hpp>

#include "core/pool/parking_lot.hpp"
#include "core/pool/scheduled_task.hpp"
#include "core/reporting/death_report.hpp"
#include "core/reporting/thread_context.hpp"
#include "ledger/worker_slot.hpp"

namespace threadvitals::pool {

class Executor;

/// One thread of a thread pool. After `release_thread`, the thread owns this object and is its only user.
///
/// Nothing between the thread's start and a task is noexcept: pthread_exit and cancellation unwind.
class alignas(64) Worker final : public detail::Runner, private TaskDisplay {
 public:
  Worker(std::shared_ptr<Executor> executor, ledger::WorkerSlot slot, std::uint64_t number);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// The id of the pool that the calling thread works for, or 0.
  static std::uint64_t current_pool() noexcept;

  /// Starts the thread, which waits for `release_thread`. Returns an errno value.
  int launch() noexcept;
  /// Lets the thread run, with its first task if there is one. That task shows as running at once.
  void release_thread(Task* task, std::uint64_t queued_at) noexcept;

  ledger::WorkerSlot slot() const { return slot_; }
  ledger::WorkerSlot move_to(ledger::WorkerSlot slot) { return slot_ = slot; }
  /// Counts as failed the task that it died in, if any.
  void count_unfinished_task() noexcept;

  /// Any thread. True while the future of a task that has been counted may not be ready. It is cleared only
  /// when the worker runs out of tasks, so that plain tasks pay nothing for it.
  bool is_settling() const noexcept { return settling_.load(); }
  /// Call it before such a task is counted, which publishes it.
  void begin_settling() noexcept { settling_.store(true, std::memory_order_relaxed); }

  void finishing(const std::exception_ptr& error) override;
  void running_kind(std::string_view kind) noexcept override;

 private:
  void show_label(std::string_view label) noexcept override;
  void show_context(std::string_view context) noexcept override;
  std::string shown_label() override;
  /// False once the slot may be another thread's, or in a forked child.
  bool shows_task() const noexcept;

  static void* thread_main(void* self);
  void work();
  /// These return true with a task to run, or else with one to drop, in `task_` or `expired_`.
  bool find_task();
  bool take_task(std::uint64_t not_before) noexcept;
  bool take_by_priority() noexcept;
  bool search();
  void note_free() noexcept;
  void run_task();
  void call_after_task(const std::exception_ptr& error);
  void count_task(bool failed) noexcept;
  /// These return true if the thread goes on working, as its own replacement.
  bool leave_pool() noexcept;
  bool report_death() noexcept;
  void count_death() noexcept;

  const std::shared_ptr<Executor> executor_;
  Executor& pool_;
  const std::string name_;
  sigset_t signal_mask_{};
  ledger::WorkerSlot slot_;
  Semaphore start_signal_;
  ParkingLot::Waiter waiter_;

  /// This thread, as the tags of its tasks name it.
  std::uint64_t runner_word_ = 0;
  Task task_;
  /// A task whose turn came too late. Destroying it runs the user's code, so that waits until the search for
  /// a task has ended.
  ScheduledPtr expired_;
  std::uint64_t known_tail_ = 0;
  /// Null unless the task has a kind.
  ledger::KindRecord* kind_ = nullptr;
  std::uint64_t queued_at_ = 0;
  std::uint64_t started_at_ = 0;
  std::uint64_t ended_at_ = 0;
  /// True from when a task shows in the slot until it is counted.
  bool busy_ = false;
  bool after_task_due_ = false;
  std::atomic<bool> settling_{false};
  bool retired_ = false;
  /// Its last wait for a task was short, so polling is likely to pay.
  bool spins_ = false;
  /// The exception that is ending this worker, if any.
  std::exception_ptr exception_;
  /// Set from when the death is counted until it is reported.
  std::optional<DeathReport> death_;
  bool replaces_itself_ = false;
};

}  // namespace threadvitals::pool
