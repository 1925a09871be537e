#pragma once

#include <semaphore.h>

#include <cerrno>
#include <chrono>
#include <ctime>
#include <optional>

#if defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#endif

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
#if defined(__SANITIZE_THREAD__)
    // ThreadSanitizer does not know sem_clockwait.
    __tsan_acquire(&semaphore_);
#endif
    return true;
  }

 private:
  sem_t semaphore_{};
};

}  // namespace threadvitals::pool
