#pragma once

#include <chrono>
#include <functional>
#include <map>

namespace threadvitals::pool {

/// Calls a function at a given time, on the one timer thread of the process. That thread starts with the
/// first alarm and ends after the last. It has every signal blocked, and must run none of the user's code,
/// which could hold up every other alarm.
///
/// A forked child must not use or destroy an alarm that it inherited. Its own alarms get a new thread.
class Alarm {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// Throws std::system_error if the thread cannot be started. `ring` must not throw.
  explicit Alarm(std::function<void()> ring);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  /// Waits for a call that is under way, so the caller must hold no lock that `ring` takes.
  ~Alarm();

  /// Any thread, under any lock. It rings once, and `Time::max()` is never.
  void set(Time time) noexcept;

 private:
  class Timer;

  Timer& timer_;
  const std::function<void()> ring_;
  /// Guarded by the timer's mutex.
  std::multimap<Time, Alarm*>::iterator place_;
};

}  // namespace threadvitals::pool
