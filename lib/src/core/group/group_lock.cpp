#include "core/group/group_lock.hpp"

#include <cerrno>
#include <ctime>
#include <utility>

#include "core/threading/spinner.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {

bool GroupLock::Sleeper::await(Deadline deadline) {
  const auto until = std::chrono::nanoseconds(deadline ? deadline->time_since_epoch().count() : 0).count();
  const timespec time{until / 1'000'000'000, until % 1'000'000'000};
  for (;;) {
    if ((deadline ? ::sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &time) : ::sem_wait(&semaphore_)) == 0)
      break;
    if (errno != EINTR) return false;
  }
  // Pairs with `post`, for ThreadSanitizer, which does not know sem_clockwait.
  next_woken_.load(std::memory_order_acquire);
  return true;
}

void GroupLock::post(Sleeper* woken) noexcept {
  while (woken != nullptr) {
    Sleeper* const next = woken->next_woken_.exchange(nullptr, std::memory_order_release);
    ::sem_post(&woken->semaphore_);
    woken = next;
  }
}

void GroupLock::wait_for_turn() noexcept {
  contended_.store(true, std::memory_order_relaxed);
  const auto taken = [this] {
    return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire);
  };
  if (spin_until(clock_, taken)) return;
  for (Backoff backoff; !taken();) backoff.wait();
}

void GroupLock::sleep(Sleeper& sleeper, Deadline deadline) {
  struct Return {
    GroupLock& owner;
    Sleeper& sleeper;
    bool posted = false;
    ~Return() {
      owner.lock();
      if (posted || std::exchange(sleeper.asleep_, false)) return;
      // Another thread woke this one just as it timed out, and is about to post. The sleeper must stay until
      // then.
      const Released released(owner);
      const ledger::Uncancellable uncancellable;
      sleeper.await(std::nullopt);
    }
  } back{*this, sleeper};

  sleeper.asleep_ = true;
  unlock();
  if (sleeper.sleeps_before_polling_ > 0) {
    --sleeper.sleeps_before_polling_;
  } else {
    back.posted = spin_until(clock_, [&] { return ::sem_trywait(&sleeper.semaphore_) == 0; });
    if (back.posted) return;
    sleeper.sleeps_before_polling_ = 16;
  }
  back.posted = sleeper.await(deadline);
}

}  // namespace threadvitals::pool
