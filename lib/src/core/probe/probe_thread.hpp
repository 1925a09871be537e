#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <threadvitals/detail/wrapped.hpp>

#include "core/probe/probe.hpp"
#include "core/probe/unwinding.hpp"
#include "core/reporting/death_report.hpp"
#include "core/reporting/thread_context.hpp"
#include "core/threading/race_detector.hpp"
#include "ledger/clock.hpp"
#include "ledger/worker_slot.hpp"

namespace threadvitals::pool {

/// The state of one thread in one probed pool. It keeps the probe's records alive, so tasks need no reference
/// count.
///
/// Only its own thread uses it, except that a task guard may end on any thread. So a spin lock is taken
/// whenever there is a task guard other than the one that is beginning or ending.
class ProbeThread final : private TaskDisplay {
 public:
  /// Returns the calling thread's state, made on first use. Null if the probe is gone or memory is short.
  static ProbeThread* of(std::uint64_t probe) noexcept {
    ProbeThread* thread = most_recent(probe);
    if (thread == nullptr) [[unlikely]]
      return find_or_make(probe);
    return thread;
  }
  /// The same, but returns null unless this probe is the one that the thread used last.
  [[gnu::always_inline]] static ProbeThread* most_recent(std::uint64_t probe) noexcept {
    ProbeThread* thread = thread_list_;
    if (thread == nullptr || thread->probe_id_ != probe || thread->inherited()) [[unlikely]]
      return nullptr;
    return thread;
  }

  std::uint64_t probe_id() const noexcept { return probe_id_; }

  /// A wrapped call. `queued_at` is null unless it takes its task out of the queue.
  void begin_call(detail::RunningTask& task, std::string_view label, const std::uint64_t* queued_at) noexcept;
  void end_call(const detail::RunningTask& task, bool failed = false) noexcept;
  bool has_worker_guard() const noexcept { return worker_guards_ > 0; }
  void note(const std::exception& error) noexcept;

  /// `end_guard` and `end_worker` may delete this object.
  void begin_guard(detail::RunningTask& task, std::string_view label) noexcept;
  void end_guard(const detail::RunningTask& task, bool failed) noexcept;
  /// For a task that has just begun.
  void set_kind(detail::RunningTask& task, std::string_view kind, const std::uint64_t* queued_at) noexcept;
  /// Exempts the task from `stuck_after`.
  void mark_long_lived(detail::RunningTask& task) noexcept;

  bool begin_worker() noexcept;
  void end_worker(bool by_exception) noexcept;
  /// Makes the thread a worker with no guard, until `leave` or the end of the thread.
  void join() noexcept;
  void leave() noexcept;

  /// Counts a queued task, and returns the time. Only the own thread may call this.
  std::uint64_t count_queued() noexcept {
    if (stripe_ == nullptr) [[unlikely]]
      stripe_ = probe_->hold_stripe();
    return last_queued_at_ = probe_->count_queued(stripe_, clock_.now());
  }
  /// A queued task is known by that time. One that is both refused and dropped, in either order, is taken out
  /// of the counts again, since the pool never had it.
  void note_refusal() noexcept;
  static void count_dropped(std::uint64_t probe, std::uint64_t queued_at) noexcept;

  /// For std::unique_lock.
  void lock() noexcept;
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  explicit ProbeThread(std::shared_ptr<Probe> probe);
  [[gnu::noinline]] static ProbeThread* find_or_make(std::uint64_t probe) noexcept;
  static void thread_ended(void* round) noexcept;

  void show_label(std::string_view label) noexcept override;
  void show_context(std::string_view context) noexcept override;
  std::string shown_label() override;

  bool inherited() const noexcept { return generation_ != ledger::Region::generation(); }
  bool ensure_slot(bool declared) noexcept;
  ledger::WorkerSlot release_slot() noexcept;
  std::unique_lock<ProbeThread> lock_if_shared() noexcept;

  /// The fast path takes no lock. It is for a task that is its thread's only one, and returns normally on
  /// that thread.
  bool can_begin_fast(std::string_view label) const noexcept;
  bool can_end_fast(const detail::RunningTask& task, bool failed, std::uint32_t own_guards) const noexcept;
  void open(detail::RunningTask& task, const std::uint64_t* queued_at) noexcept;
  void begin_outermost(detail::RunningTask& task, std::string_view label,
                       const std::uint64_t* queued_at) noexcept;
  void end_fast(const detail::RunningTask& task) noexcept;

  void begin_call_slow(detail::RunningTask& task, std::string_view label,
                       const std::uint64_t* queued_at) noexcept;
  void end_call_slow(const detail::RunningTask& task, bool failed) noexcept;
  void begin_guard_slow(detail::RunningTask& task, std::string_view label) noexcept;
  void end_guard_slow(const detail::RunningTask& task, bool failed) noexcept;
  /// The general path, which handles every kind of task.
  void begin(detail::RunningTask& task, std::string_view label, const std::uint64_t* queued_at) noexcept;
  void end(const detail::RunningTask& task, bool failed) noexcept;
  /// The worker is exempt while its innermost task is long-lived. Time that it spends so is taken off the age
  /// of the other tasks, which would else be stuck as soon as the long-lived one ends.
  void update_exemption(bool innermost_is_long_lived, std::uint64_t since, std::uint64_t now) noexcept;
  void remember_failure(std::uint64_t now) noexcept;
  void die(ledger::DeathCause cause) noexcept;
  /// Removes the thread from the pool. This object is deleted now, or else by its last guard.
  void detach() noexcept;
  void unlock_or_delete() noexcept;

  static const std::optional<pthread_key_t> end_of_thread_;
  /// The calling thread's states, one for each probe, with the most recently used first.
  [[gnu::tls_model("initial-exec")]] static inline thread_local ProbeThread* thread_list_ = nullptr;

  const std::uint64_t probe_id_;
  const std::uint64_t generation_;
  const Unwinding unwinding_;
  const ledger::Clock clock_;
  /// Null once detached.
  std::shared_ptr<Probe> probe_;
  /// The next in `thread_list_`.
  ProbeThread* next_ = nullptr;
  ledger::Stripe* stripe_ = nullptr;
  /// The tasks that this thread last queued, was told had been refused, and dropped.
  std::uint64_t last_queued_at_ = 0;
  std::uint64_t refused_at_ = 0;
  std::uint64_t dropped_at_ = 0;

  /// Empty while the thread is not in the pool.
  ledger::WorkerSlot slot_;
  /// Tasks that have begun and not ended.
  std::uint32_t depth_ = 0;
  /// Those of them that are long-lived.
  std::uint32_t long_lived_tasks_ = 0;
  /// While the worker is exempt: since when. 0 means since the start that the slot shows.
  std::uint64_t exempt_since_ = 0;
  /// True if the outermost task has ended before the others, so that the slot shows none of them.
  bool overlapping_ = false;
  /// True if the next task can take the fast path: the thread has a slot, and no clean-up is pending.
  bool fast_path_ready_ = false;
  std::uint32_t worker_guards_ = 0;
  std::atomic<std::uint32_t> task_guards_{0};
  std::atomic<bool> locked_{false};

  /// The task that an exception left last, in case it goes on through a worker guard.
  struct Failure {
    ledger::TaskReading task;
    ExceptionText error;
  };
  std::optional<Failure> failure_;
  ExceptionText noted_exception_;
  /// The outermost task's label, while the slot shows one that a task inside it has set.
  std::optional<ledger::Text<ledger::max_label_bytes>> outermost_label_;
};

// The fast path is defined here so that every caller inlines it.

[[gnu::always_inline]] inline bool ProbeThread::can_begin_fast(std::string_view label) const noexcept {
  return task_guards_.load(std::memory_order_acquire) == 0 && depth_ == 0 && fast_path_ready_ &&
         label.size() <= ledger::max_label_bytes;
}

// A later thread may get this one's thread pointer, but `depth_` is 0 by then, so the test still fails.
[[gnu::always_inline]] inline bool ProbeThread::can_end_fast(const detail::RunningTask& task, bool failed,
                                                             std::uint32_t own_guards) const noexcept {
  return !failed && task.outer_tasks == 0 && !task.long_lived && task.kind == nullptr && !inherited() &&
         unwinding_.is_own() && task_guards_.load(std::memory_order_acquire) == own_guards && depth_ == 1 &&
         !unwinding_.exiting() && unwinding_.exceptions() <= task.exceptions;
}

[[gnu::always_inline]] inline void ProbeThread::open(detail::RunningTask& task,
                                                     const std::uint64_t* queued_at) noexcept {
  task.thread = this;
  task.exceptions = unwinding_.exceptions();
  task.exiting = unwinding_.exiting();
  task.outer_tasks = depth_;
  const std::uint64_t now = task.started_at = clock_.now();
  ++depth_;
  if (queued_at != nullptr) slot_.observe_wait(*queued_at, now);
}

[[gnu::always_inline]] inline void ProbeThread::begin_outermost(detail::RunningTask& task,
                                                                std::string_view label,
                                                                const std::uint64_t* queued_at) noexcept {
  open(task, queued_at);
  slot_.begin(label, task.started_at, queued_at != nullptr);
}

[[gnu::always_inline]] inline void ProbeThread::end_fast(const detail::RunningTask& task) noexcept {
  depth_ = 0;
  const std::uint64_t now = clock_.now();
  slot_.observe_run(task.started_at, now);
  race_detector::release(&slot_.record());
  slot_.end(now);
}

[[gnu::always_inline]] inline void ProbeThread::begin_call(detail::RunningTask& task, std::string_view label,
                                                           const std::uint64_t* queued_at) noexcept {
  if (!can_begin_fast(label)) [[unlikely]]
    return begin_call_slow(task, label, queued_at);
  begin_outermost(task, label, queued_at);
}

[[gnu::always_inline]] inline void ProbeThread::end_call(const detail::RunningTask& task,
                                                         bool failed) noexcept {
  if (!can_end_fast(task, failed, 0)) [[unlikely]]
    return end_call_slow(task, failed);
  end_fast(task);
}

[[gnu::always_inline]] inline void ProbeThread::begin_guard(detail::RunningTask& task,
                                                            std::string_view label) noexcept {
  if (!can_begin_fast(label)) [[unlikely]]
    return begin_guard_slow(task, label);
  begin_outermost(task, label, nullptr);
  task_guards_.store(1, std::memory_order_relaxed);
}

[[gnu::always_inline]] inline void ProbeThread::end_guard(const detail::RunningTask& task,
                                                          bool failed) noexcept {
  if (!can_end_fast(task, failed, 1)) [[unlikely]]
    return end_guard_slow(task, failed);
  end_fast(task);
  task_guards_.store(0, std::memory_order_relaxed);
}

}  // namespace threadvitals::pool
