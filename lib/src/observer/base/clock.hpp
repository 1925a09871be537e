#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace threadvitals::base {

/// For intervals. What depends on the time takes it as an argument, so that tests need not wait.
using Clock = std::chrono::steady_clock;

/// Never negative, since another thread may have read the clock later.
inline double seconds_from(Clock::time_point then, Clock::time_point now) {
  return std::max(0.0, std::chrono::duration<double>(now - then).count());
}

/// Measures what a piece of periodic work costs, so that its period can keep it to a share of a core.
class CpuStopwatch {
 public:
  Clock::duration elapsed() const { return thread_cpu_time() - start_; }

 private:
  static Clock::duration thread_cpu_time() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  Clock::duration start_ = thread_cpu_time();
};

}  // namespace threadvitals::base
