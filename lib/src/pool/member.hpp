#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>

#include <threadvitals/detail/wrapped.hpp>

#include "ledger/seat.hpp"
#include "pool/death_report.hpp"
#include "pool/probe.hpp"
#include "pool/unwinding.hpp"

namespace threadvitals::pool {

/// One thread's part in one probed pool. It keeps the probe's records alive, so tasks need no shared count.
///
/// Only its thread uses it, except that a task guard may end anywhere. So a spin lock is taken while any
/// guard is out but the one in hand.
class Member {
 public:
  /// The calling thread's, made on first use. Null if the probe is gone or memory is short.
  static Member* of(std::uint64_t probe) noexcept {
    Member* member = own_members_;
    if (member != nullptr && member->probe_id_ == probe && !member->inherited()) [[likely]]
      return member;
    return find_or_make(probe);
  }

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
    return probe_->count_queued(stripe_);
  }

  /// For std::unique_lock.
  void lock() noexcept;
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  explicit Member(std::shared_ptr<Probe> probe);
  [[gnu::noinline]] static Member* find_or_make(std::uint64_t probe) noexcept;
  static void thread_ended(void* round) noexcept;

  bool inherited() const noexcept { return generation_ != ledger::Region::generation(); }
  bool seated() noexcept;
  void begin(detail::Span& span, std::string_view label, const std::uint64_t* queued_at) noexcept;
  void end(const detail::Span& span, bool failed) noexcept;
  /// For any task but an only one that has returned on its own thread.
  void end_unusually(const detail::Span& span, bool failed) noexcept;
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
  const ledger::Clock clock_;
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

}  // namespace threadvitals::pool
