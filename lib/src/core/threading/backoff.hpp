#pragma once

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace threadvitals::pool {

inline void relax_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Waits for another thread to finish a step of a few instructions, in which it may have been preempted.
class Backoff {
 public:
  void wait() noexcept {
    if (++rounds_ < 32) {
      relax_cpu();
    } else if (rounds_ < 40) {
      ::sched_yield();
    } else {
      // Only sleeping lets a thread of lower real-time priority run. The raw call is no cancellation point.
      const timespec pause{0, 50'000};
      ::syscall(SYS_nanosleep, &pause, nullptr);
    }
  }

 private:
  unsigned rounds_ = 0;
};

}  // namespace threadvitals::pool
