#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "core/threading/semaphore.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {

/// Where threads wait for something that others produce: workers for tasks, submitters for room.
///
///     outside --Search--> searching --park--> parked
///        ^                  |   ^                |
///        +-----~Search------+   +---woken, or ---+
///                                   timed out
///
/// A producer wakes nobody while someone is searching, so a burst costs one system call. No wake-up is
/// lost, because each side writes before it reads, in sequential consistency:
///  - a producer makes the thing available, then reads the counts;
///  - a searcher that parks changes the counts, then looks once more;
///  - the last searcher to leave changes the counts, then looks, and wakes the next if there is more.
///
/// It is a template so that a test can run it under every schedule.
template <class Counter, class Mutex, class Signal>
class BasicParkingLot {
 public:
  using Deadline = Semaphore::Deadline;

  /// Last in, first out keeps the same few workers warm and lets the rest time out.
  enum class Order { last_in_first_out, first_in_first_out };

  /// The state of one waiting thread.
  class Waiter {
    friend BasicParkingLot;
    /// Comes first, where observers expect it: see `ledger::SubmitterTag`.
    Signal semaphore_;
    /// Guarded by the lot's mutex.
    bool parked_ = false;
    Waiter* previous_ = nullptr;
    Waiter* next_ = nullptr;
  };

  /// Wakes a chosen waiter as it goes out of scope. It touches only that waiter, who stays until then,
  /// so the lot itself may be gone.
  class Wakeup {
   public:
    Wakeup() = default;
    Wakeup(Wakeup&& other) noexcept : waiter_(std::exchange(other.waiter_, nullptr)) {}
    Wakeup& operator=(Wakeup&& other) noexcept {
      std::swap(waiter_, other.waiter_);
      return *this;
    }
    ~Wakeup() {
      if (waiter_ != nullptr) waiter_->semaphore_.post();
    }

   private:
    friend BasicParkingLot;
    explicit Wakeup(Waiter* waiter) : waiter_(waiter) {}
    Waiter* waiter_ = nullptr;
  };

  /// Marks a thread as searching for as long as it lives. `available()` says whether there is something to
  /// find.
  template <class Available>
  class Search {
   public:
    Search(BasicParkingLot& lot, Waiter& waiter, Available available) noexcept
        : lot_(lot),
          waiter_(waiter),
          available_(available),
          alone_(searching(lot.counts_.fetch_add(1)) == 0) {}
    Search(const Search&) = delete;
    Search& operator=(const Search&) = delete;
    ~Search() {
      if (asleep_) lot_.withdraw(waiter_);
      if (needs_waking(lot_.counts_.fetch_sub(1) - 1) && available_()) lot_.wake_one();
    }

    /// Whether nobody else was searching when this began.
    bool alone() const noexcept { return alone_; }

    /// Sleeps, unless something is available or `changed()`, which `wake_all` announces.
    /// Cancellation unwinds from here.
    template <class Changed>
    void park(Deadline deadline, Changed changed) {
      lot_.enter(waiter_);
      asleep_ = true;
      if (available_() || changed() || !waiter_.semaphore_.wait(deadline)) lot_.withdraw(waiter_);
      asleep_ = false;
    }

   private:
    BasicParkingLot& lot_;
    Waiter& waiter_;
    Available available_;
    bool alone_;
    bool asleep_ = false;
  };

  explicit BasicParkingLot(Order order) : order_(order) {}

  template <class Available>
  Search<Available> search(Waiter& waiter, Available available) noexcept {
    return {*this, waiter, available};
  }

  /// After making something available. The chosen waiter counts as searching from now on.
  [[gnu::always_inline]] Wakeup wake_one() noexcept {
    return needs_waking(counts_.load()) ? choose() : Wakeup();
  }
  void wake_all() noexcept {
    Waiter* chosen = nullptr;
    {
      const std::lock_guard lock(mutex_);
      while (Waiter* waiter = newest_) {
        unlink(*waiter);
        waiter->next_ = std::exchange(chosen, waiter);
      }
    }
    while (chosen != nullptr) const Wakeup wakeup(std::exchange(chosen, chosen->next_));
  }

 private:
  static constexpr std::uint64_t one_parked = std::uint64_t{1} << 32;
  static std::uint64_t searching(std::uint64_t counts) { return counts % one_parked; }
  static bool needs_waking(std::uint64_t counts) { return counts != 0 && searching(counts) == 0; }

  [[gnu::noinline]] Wakeup choose() noexcept {
    const std::lock_guard lock(mutex_);
    if (!needs_waking(counts_.load())) return {};
    Waiter* waiter = order_ == Order::last_in_first_out ? newest_ : oldest_;
    unlink(*waiter);
    return Wakeup(waiter);
  }

  void enter(Waiter& waiter) noexcept {
    const std::lock_guard lock(mutex_);
    waiter.parked_ = true;
    waiter.previous_ = nullptr;
    waiter.next_ = newest_;
    (newest_ != nullptr ? newest_->previous_ : oldest_) = &waiter;
    newest_ = &waiter;
    counts_.fetch_add(one_parked - 1);
  }

  /// Returns a parked waiter that has consumed no wake-up to the searching state.
  void withdraw(Waiter& waiter) noexcept {
    {
      const std::lock_guard lock(mutex_);
      if (waiter.parked_) {
        unlink(waiter);
        return;
      }
    }
    // Another thread has chosen this waiter and is about to post to it, so the waiter must stay until then.
    const ledger::Uncancellable uncancellable;
    waiter.semaphore_.wait(std::nullopt);
  }

  void unlink(Waiter& waiter) noexcept {
    (waiter.previous_ != nullptr ? waiter.previous_->next_ : newest_) = waiter.next_;
    (waiter.next_ != nullptr ? waiter.next_->previous_ : oldest_) = waiter.previous_;
    waiter.parked_ = false;
    counts_.fetch_sub(one_parked - 1);
  }

  /// Parked threads in the high half, searching ones in the low.
  alignas(64) Counter counts_{0};
  const Order order_;
  Mutex mutex_;
  Waiter* newest_ = nullptr;
  Waiter* oldest_ = nullptr;
};

using ParkingLot = BasicParkingLot<std::atomic<std::uint64_t>, std::mutex, Semaphore>;

}  // namespace threadvitals::pool
