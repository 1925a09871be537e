#include "pool/parking_lot.hpp"

#include <cerrno>
#include <ctime>

#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {

ParkingLot::Wakeup ParkingLot::choose() noexcept {
  const std::lock_guard lock(mutex_);
  if (!needs_waking(counts_.load())) return {};
  Waiter* waiter = order_ == Order::last_in_first_out ? newest_ : oldest_;
  unlink(*waiter);
  return Wakeup(waiter);
}

void ParkingLot::wake_all() noexcept {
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

void ParkingLot::enter(Waiter& waiter) noexcept {
  const std::lock_guard lock(mutex_);
  waiter.parked_ = true;
  waiter.previous_ = nullptr;
  waiter.next_ = newest_;
  (newest_ != nullptr ? newest_->previous_ : oldest_) = &waiter;
  newest_ = &waiter;
  counts_.fetch_add(one_parked - 1);
}

void ParkingLot::unlink(Waiter& waiter) noexcept {
  (waiter.previous_ != nullptr ? waiter.previous_->next_ : newest_) = waiter.next_;
  (waiter.next_ != nullptr ? waiter.next_->previous_ : oldest_) = waiter.previous_;
  waiter.parked_ = false;
  counts_.fetch_sub(one_parked - 1);
}

void ParkingLot::withdraw(Waiter& waiter) noexcept {
  {
    const std::lock_guard lock(mutex_);
    if (waiter.parked_) {
      unlink(waiter);
      return;
    }
  }
  // It has been chosen. The wake-up is on its way, and needs the waiter to be there.
  const ledger::Uncancellable uncancellable;
  sleep(waiter, std::nullopt);
}

bool ParkingLot::sleep(Waiter& waiter, Deadline deadline) {
  timespec until{};
  if (deadline) {
    const auto nanoseconds = std::chrono::nanoseconds(deadline->time_since_epoch()).count();
    until = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  }
  while ((deadline ? ::sem_clockwait(&waiter.semaphore_, CLOCK_MONOTONIC, &until)
                   : ::sem_wait(&waiter.semaphore_)) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace threadvitals::pool
