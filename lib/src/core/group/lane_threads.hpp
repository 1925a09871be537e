#pragma once

#include <csignal>

#include "core/group/dispatcher.hpp"
#include "core/group/group_state.hpp"
#include "core/group/progress.hpp"

namespace threadvitals::pool {

/// Starts, runs and joins the threads of a group's lanes, and counts their deaths.
class LaneThreads {
 public:
  LaneThreads(GroupState& state, Dispatcher& dispatcher, Progress& progress);

  /// Whether the calling thread is one of them.
  bool is_current() const noexcept;

  /// Returns an errno value. The caller holds the lock.
  int start(Lane& lane) noexcept;

  // The caller of these does not hold the lock.

  void record_death(Lane& lane, ledger::DeathCause cause) noexcept;
  void join() noexcept;

 private:
  /// Nothing between this and the handler is noexcept: pthread_exit and cancellation unwind.
  static void* thread_main(void* lane);
  void serve(Lane& lane);

  GroupState& state_;
  Dispatcher& dispatcher_;
  Progress& progress_;
  /// The mask of the thread that made the group, which a lane gets whichever thread starts it.
  sigset_t signal_mask_{};
};

}  // namespace threadvitals::pool
