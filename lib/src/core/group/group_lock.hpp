#pragma once

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <optional>

#include "ledger/clock.hpp"

namespace threadvitals::pool {

using GroupClock = std::chrono::steady_clock;

/// A group's one lock, and the waits under it.
///
/// It is held for a few instructions for each message and each batch. So those who want it poll, and
/// releasing it is a plain store, where a mutex would put a system call in the producer's way.
class GroupLock {
 public:
  using Deadline = std::optional<GroupClock::time_point>;

  /// What one thread sleeps on.
  class Sleeper {
   public:
    Sleeper() noexcept { ::sem_init(&semaphore_, 0, 0); }
    Sleeper(const Sleeper&) = delete;
    Sleeper& operator=(const Sleeper&) = delete;
    ~Sleeper() { ::sem_destroy(&semaphore_); }

   private:
    friend GroupLock;
    bool await(Deadline deadline);

    sem_t semaphore_{};
    /// Guarded by the lock. Another thread that clears it must post to the semaphore.
    bool asleep_ = false;
    /// Polling does not pay where work is rare, or where the waker needs this very CPU. Once it has failed,
    /// this many sleeps go without.
    unsigned sleeps_before_polling_ = 0;
    std::atomic<Sleeper*> next_woken_{nullptr};
  };

  /// Releases a held lock for a scope.
  class Released {
   public:
    explicit Released(GroupLock& lock) noexcept : lock_(lock) { lock_.unlock(); }
    Released(const Released&) = delete;
    Released& operator=(const Released&) = delete;
    ~Released() { lock_.lock(); }

   private:
    GroupLock& lock_;
  };

  explicit GroupLock(const ledger::Clock& clock) : clock_(clock) {}

  void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) wait_for_turn();
  }

  /// Touches nothing of the lock once it is free: the next holder may destroy the group.
  void unlock() noexcept {
    Sleeper* const woken = woken_;
    woken_ = nullptr;
    held_.store(false, std::memory_order_release);
    if (woken != nullptr) post(woken);
  }

  /// Whether a thread has had to wait for the lock since the last call.
  bool was_contended() noexcept {
    return contended_.load(std::memory_order_relaxed) &&
           contended_.exchange(false, std::memory_order_relaxed);
  }

  /// Under the lock. Takes effect as it is released; does nothing to a thread that is awake.
  void wake(Sleeper& sleeper) noexcept {
    if (!sleeper.asleep_) return;
    sleeper.asleep_ = false;
    sleeper.next_woken_.store(woken_, std::memory_order_relaxed);
    woken_ = &sleeper;
  }

  /// Releases the lock until the thread is woken or the deadline passes. A cancellation point, which
  /// unwinds with the lock held again.
  void sleep(Sleeper& sleeper, Deadline deadline);

 private:
  void wait_for_turn() noexcept;
  static void post(Sleeper* woken) noexcept;

  const ledger::Clock clock_;
  /// On a cache line of its own, so that those who poll do not slow the holder down.
  alignas(64) std::atomic<bool> held_{false};
  alignas(64) std::atomic<bool> contended_{false};
  alignas(64) Sleeper* woken_ = nullptr;
};

inline bool has_passed(GroupLock::Deadline deadline) { return deadline && GroupClock::now() >= *deadline; }

}  // namespace threadvitals::pool
