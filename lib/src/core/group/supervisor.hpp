#pragma once

#include <pthread.h>

#include <memory>

#include "core/group/group_state.hpp"
#include "core/group/lane_threads.hpp"
#include "core/group/progress.hpp"

namespace threadvitals::pool {

/// A group's one extra thread, which calls none of the application's handlers. It ends delays, replaces dead
/// lanes, frees idle memory, and in the end joins the lanes.
class Supervisor {
 public:
  Supervisor(GroupState& state, LaneThreads& lane_threads, Progress& progress)
      : state_(state), lane_threads_(lane_threads), progress_(progress) {}

  /// The thread holds `group` until it ends. Returns an errno value.
  int start(std::shared_ptr<void> group) noexcept;

  /// Says that the `ExecutorGroup` is being destroyed. The caller holds the lock, and afterwards calls
  /// `release`.
  void abandon(bool will_wait) noexcept;
  /// Joins the thread, or lets it end in the background if `abandon` was told so.
  void release() noexcept;

 private:
  void run() noexcept;
  /// Releases the lock now and then.
  void check_lanes() noexcept;
  /// Returns when to try again.
  GroupClock::time_point replace_lanes(GroupClock::time_point now) noexcept;
  /// Takes the group out of the ledger, and logs the messages that it is destroyed with.
  void close_account() noexcept;

  GroupState& state_;
  LaneThreads& lane_threads_;
  Progress& progress_;
  pthread_t thread_{};
  /// Passed to the thread as it starts.
  std::shared_ptr<void> group_;
  bool abandoned_ = false;
  /// True if nobody will join the thread, because a lane destroyed the group.
  bool detached_ = false;
};

}  // namespace threadvitals::pool
