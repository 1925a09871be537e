#pragma once

#include <sys/types.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "observer/base/clock.hpp"

namespace threadvitals::watch {

/// The processes that one observer watches, and so may follow a wait into, with the beat and the CPU budget
/// that they share. Any thread may call any member.
class WatchedProcesses {
 public:
  /// The part of one core that watching all of them may use, beyond which the dearest are slowed down.
  static constexpr double cpu_share = 0.05;

  void add(pid_t pid) {
    const std::lock_guard lock(mutex_);
    pids_.insert(pid);
  }

  void remove(pid_t pid) {
    const std::lock_guard lock(mutex_);
    pids_.erase(pids_.find(pid));
  }

  bool contains(pid_t pid) const {
    const std::lock_guard lock(mutex_);
    return pids_.contains(pid);
  }

  std::size_t count() const {
    const std::lock_guard lock(mutex_);
    return pids_.size();
  }

  /// The beat that is nearest to `time`. All are looked at on the same beats, which saves their wake-ups.
  base::Clock::time_point beat_near(base::Clock::time_point time) const {
    return start_ + std::chrono::round<std::chrono::seconds>(time - start_);
  }

  /// Books what a piece of one process's watching has cost, and returns how long to leave it before the next.
  /// That is 0 within the budget. It grows with the debt until the spending fits, but never holds a process
  /// to less than an equal share.
  base::Clock::duration pay(base::Clock::duration cost, base::Clock::time_point now) {
    constexpr double pause_per_cost_and_debt = 10'000;
    const std::lock_guard lock(mutex_);
    const Seconds earned = (std::max(now, paid_) - paid_) * cpu_share;
    paid_ = std::max(now, paid_);
    credit_ = std::max(std::min(credit_ + earned, most_credit) - Seconds(cost), -most_credit);
    const double factor = std::clamp(-credit_.count() * pause_per_cost_and_debt, 0.0,
                                     static_cast<double>(pids_.size()) / cpu_share);
    return std::chrono::duration_cast<base::Clock::duration>(cost * factor);
  }

 private:
  using Seconds = std::chrono::duration<double>;
  /// Enough for the first stacks of a few hundred processes.
  static constexpr Seconds most_credit{2};

  const base::Clock::time_point start_ = base::Clock::now();
  mutable std::mutex mutex_;
  std::multiset<pid_t> pids_;
  Seconds credit_ = most_credit;
  base::Clock::time_point paid_ = start_;
};

}  // namespace threadvitals::watch
