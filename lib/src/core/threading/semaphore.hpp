#pragma once

#include <semaphore.h>

#include <cerrno>
#include <chrono>
#include <ctime>
#include <optional>

#include "core/threading/race_detector.hpp"

namespace threadvitals::pool {

/// One futex. Unlike std::counting_semaphore its wait is a cancellation point, and whoever it wakes
/// may destroy it at once.
class Semaphore {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;

  Semaphore() noexcept { ::sem_init(&semaphore_, 0, 0); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;
  ~Semaphore() { ::sem_destroy(&semaphore_); }

  void post() noexcept { ::sem_post(&semaphore_); }

  /// False if the time was up.
  bool wait(Deadline deadline) {
    timespec until{};
    if (deadline) {
      const auto nanoseconds = std::chrono::nanoseconds(deadline->time_since_epoch()).count();
      until = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    }
    while ((deadline ? ::sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &until) : ::sem_wait(&semaphore_)) !=
           0) {
      if (errno != EINTR) return false;
    }
    // ThreadSanitizer does not know sem_clockwait.
    race_detector::acquire(&semaphore_);
    return true;
  }

 private:
  sem_t semaphore_{};
};

}  // namespace threadvitals::pool
