#pragma once

#include <memory>
#include <optional>

#include "observer/base/clock.hpp"

namespace threadvitals::watch {

/// Runs periodic jobs, of which any may block for ever.
///
/// Jobs that are due run one after another on one worker, so many cost a single wake-up. A second worker
/// stands by, and goes on with the rest if one job takes long. So a lone job has one thread, any number have
/// two, and each that is blocked costs one more. Any thread may call any member.
class Scheduler {
 public:
  class Job {
   public:
    virtual ~Job() = default;

    /// Returns when it is next due. Calls never overlap.
    virtual base::Clock::time_point run(base::Clock::time_point now) noexcept = 0;

    /// Whether it keeps its worker after this run, to wait in `sleep_until`. It then runs again at once.
    virtual bool sleeps_itself() const noexcept { return false; }
    virtual void sleep_until(base::Clock::time_point /*due*/) noexcept {}
  };

  /// The destructor waits that long for running jobs, and then leaves them behind; without it, for ever.
  explicit Scheduler(std::optional<base::Clock::duration> patience);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  /// It is due now. Throws std::system_error if there is no worker, and none can be started.
  void add(const std::shared_ptr<Job>& job);

  /// Has it run without waiting for any other job; if it is running, as soon as that run ends.
  void wake(const Job& job) noexcept;

  /// It is not run again. A run that has begun goes on, and keeps the job alive.
  void remove(const Job& job) noexcept;

 private:
  struct State;
  const std::shared_ptr<State> state_;
  const std::optional<base::Clock::duration> patience_;
};

}  // namespace threadvitals::watch
