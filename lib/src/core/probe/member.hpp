#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include <threadvitals/detail/wrapped.hpp>

#include "core/probe/paced_clock.hpp"
#include "core/probe/probe.hpp"
#include "core/probe/unwinding.hpp"
#include "core/reporting/death_report.hpp"
#include "ledger/seat.hpp"

namespace threadvitals::pool {

/// One thread's part in one probed pool. It keeps the probe's records alive, so tasks need no shared count.
///
/// Only its thread uses it, except that a task guard may end anywhere. So a spin lock is taken while any
/// guard is out but the one in hand.
class Member {
 public:
  /// The calling thread's, made on first use. Null if the probe is gone or memory is short.
  static Member* of(std::uint64_t probe) noexcept {
    Member* member = at_hand(probe);
    if (member == nullptr) [[unlikely]]
      return find_or_make(probe);
    return member;
  }
  /// The same, but null unless it is the one that the thread used last.
  [[gnu::always_inline]] static Member* at_hand(std::uint64_t probe) noexcept {
    Member* member = own_members_;
    if (member == nullptr || member->probe_id_ != probe || member->inherited()) [[unlikely]]
      return nullptr;
    return member;
  }

  std::uint64_t probe_id() const noexcept { return probe_id_; }

  /// A wrapped call. `queued_at` is null unless it takes its task out of the queue.
  void begin_call(detail::Span& span, std::string_view label, const std::uint64_t* queued_at) noexcept;
  void end_call(const detail::Span& span, bool failed = false) noexcept;
  bool has_worker_guard() const noexcept { return worker_guards_ > 0; }
  void note(const std::exception& error) noexcept;

  /// Either `end_` may delete this.
  void begin_guard(detail::Span& span, std::string_view label) noexcept;
  void end_guard(const detail::Span& span, bool failed) noexcept;
  void exempt() noexcept;

  bool begin_worker() noexcept;
  void end_worker(bool by_exception) noexcept;
  /// Membership with no guard, which ends with the thread at the latest.
  void join() noexcept;
  void leave() noexcept;

  /// For its own thread. Returns the time.
  std::uint64_t count_queued() noexcept {
    if (stripe_ == nullptr) [[unlikely]]
      stripe_ = probe_->hold_stripe();
    return probe_->count_queued(stripe_, clock_.now());
  }

  /// For std::unique_lock.
  void lock() noexcept;
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  using Clock = PacedClock<SystemClocks>;

  explicit Member(std::shared_ptr<Probe> probe);
  [[gnu::noinline]] static Member* find_or_make(std::uint64_t probe) noexcept;
  static void thread_ended(void* round) noexcept;

  bool inherited() const noexcept { return generation_ != ledger::Region::generation(); }
  bool seated() noexcept;
  ledger::Seat give_up_seat() noexcept;
  std::unique_lock<Member> lock_if_shared() noexcept;

  /// The usual task is the thread's only one, and returns on that thread. It takes no lock.
  bool can_begin_usually(std::string_view label) const noexcept;
  bool can_end_usually(const detail::Span& span, bool failed, std::uint32_t guards_in_hand) const noexcept;
  void open(detail::Span& span, const std::uint64_t* queued_at, bool outermost) noexcept;
  void begin_outermost(detail::Span& span, std::string_view label, const std::uint64_t* queued_at) noexcept;
  void end_usually(const detail::Span& span) noexcept;

  void begin_call_unusually(detail::Span& span, std::string_view label,
                            const std::uint64_t* queued_at) noexcept;
  void end_call_unusually(const detail::Span& span, bool failed) noexcept;
  void begin_guard_unusually(detail::Span& span, std::string_view label) noexcept;
  void end_guard_unusually(const detail::Span& span, bool failed) noexcept;
  /// For any task.
  void begin(detail::Span& span, std::string_view label, const std::uint64_t* queued_at) noexcept;
  void end(const detail::Span& span, bool failed) noexcept;
  void remember_failure(std::uint64_t now) noexcept;
  void die(ledger::DeathCause cause) noexcept;
  /// Takes it out of the pool and away from its thread. It is deleted now, or by its last guard.
  void disown() noexcept;
  void unlock_or_delete() noexcept;

  static const std::optional<pthread_key_t> end_of_thread_;
  /// Most recently used first.
  [[gnu::tls_model("initial-exec")]] static inline thread_local Member* own_members_ = nullptr;

  const std::uint64_t probe_id_;
  const std::uint64_t generation_;
  const Unwinding unwinding_;
  Clock clock_;
  /// Null once disowned.
  std::shared_ptr<Probe> probe_;
  /// The thread's next.
  Member* next_ = nullptr;
  ledger::Stripe* stripe_ = nullptr;

  /// Empty while the thread is not in the pool.
  ledger::Seat seat_;
  /// Tasks that have begun and not ended.
  std::uint32_t depth_ = 0;
  /// The first of them has ended, and the seat shows none of the rest.
  bool overlapping_ = false;
  /// Since a task last began, one has ended out of order or on another thread. Such tasks are not sampled.
  bool irregular_ = false;
  /// It has a seat, and no unusual end has left anything for the next task to see to.
  bool settled_ = false;
  std::uint32_t worker_guards_ = 0;
  std::atomic<std::uint32_t> task_guards_{0};
  std::atomic<bool> locked_{false};

  /// The task that an exception left last, in case it goes on through a worker guard.
  struct Failure {
    ledger::TaskReading task;
    ExceptionText error;
  };
  std::optional<Failure> failure_;
  ExceptionText noted_;
};

// The usual task's path is here so that every caller inlines it.

[[gnu::always_inline]] inline bool Member::can_begin_usually(std::string_view label) const noexcept {
  return task_guards_.load(std::memory_order_acquire) == 0 && depth_ == 0 && settled_ &&
         label.size() <= ledger::max_label_bytes;
}

// A later thread may have this one's thread pointer, but by then `depth_` is 0.
[[gnu::always_inline]] inline bool Member::can_end_usually(const detail::Span& span, bool failed,
                                                           std::uint32_t guards_in_hand) const noexcept {
  return !failed && span.outermost && !inherited() && unwinding_.is_own() &&
         task_guards_.load(std::memory_order_acquire) == guards_in_hand && depth_ == 1 &&
         !unwinding_.exiting() && unwinding_.exceptions() <= span.exceptions;
}

[[gnu::always_inline]] inline void Member::open(detail::Span& span, const std::uint64_t* queued_at,
                                                bool outermost) noexcept {
  span.member = this;
  span.exceptions = unwinding_.exceptions();
  span.exiting = unwinding_.exiting();
  span.outermost = outermost;
  const std::uint64_t now = clock_.begin(span.start);
  ++depth_;
  if (queued_at != nullptr) seat_.observe_wait(*queued_at, now);
}

[[gnu::always_inline]] inline void Member::begin_outermost(detail::Span& span, std::string_view label,
                                                           const std::uint64_t* queued_at) noexcept {
  open(span, queued_at, true);
  seat_.begin(label, span.start.at, queued_at != nullptr);
}

[[gnu::always_inline]] inline void Member::end_usually(const detail::Span& span) noexcept {
  depth_ = 0;
  if (clock_.ends_unseen(span.start)) [[likely]]
    return seat_.end_unseen();
  const auto [now, charged] = clock_.finish(span.start);
  seat_.observe_run(span.start.at, now, charged);
  seat_.end_charging(charged);
}

[[gnu::always_inline]] inline void Member::begin_call(detail::Span& span, std::string_view label,
                                                      const std::uint64_t* queued_at) noexcept {
  if (!can_begin_usually(label)) [[unlikely]]
    return begin_call_unusually(span, label, queued_at);
  begin_outermost(span, label, queued_at);
}

[[gnu::always_inline]] inline void Member::end_call(const detail::Span& span, bool failed) noexcept {
  if (!can_end_usually(span, failed, 0)) [[unlikely]]
    return end_call_unusually(span, failed);
  end_usually(span);
}

[[gnu::always_inline]] inline void Member::begin_guard(detail::Span& span, std::string_view label) noexcept {
  if (!can_begin_usually(label)) [[unlikely]]
    return begin_guard_unusually(span, label);
  begin_outermost(span, label, nullptr);
  task_guards_.store(1, std::memory_order_relaxed);
}

[[gnu::always_inline]] inline void Member::end_guard(const detail::Span& span, bool failed) noexcept {
  if (!can_end_usually(span, failed, 1)) [[unlikely]]
    return end_guard_unusually(span, failed);
  end_usually(span);
  task_guards_.store(0, std::memory_order_relaxed);
}

}  // namespace threadvitals::pool
