#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>

#include "observer/watch/thread_record.hpp"

namespace threadvitals::watch {

/// Brings the waits of a process's threads up to date, in one scan. It reads a thread's system call only if
/// the thread has run, and never a stack.
class WaitTracker {
 public:
  struct Scan {
    source::ProcessSource& source;
    std::span<const std::shared_ptr<ThreadRecord>> threads;
    /// The locks whose owner has been seen to wait for them, and to get through.
    std::set<std::uint64_t>& gates;
    base::Clock::time_point now;
    /// No thread has run since the last sweep.
    bool is_quiet = false;
  };

  explicit WaitTracker(const Scan& scan) : scan_(scan) {}

  /// `wait` is a copy of the thread's last, with its new counts.
  WaitState next_wait(const ThreadRecord& thread, WaitState wait);

 private:
  bool is_frozen();
  bool is_paused(int id);
  bool have_all_run(base::Clock::time_point since) const;
  bool has_got_no_further(const ThreadRecord& thread, WaitState& wait);
  void set_call(WaitState& wait, const std::optional<source::SystemCall>& call) const;
  void read_owner(WaitState& wait, bool is_new_call);
  void read_progress(int id, WaitState& wait) const;

  const Scan scan_;
  std::optional<bool> frozen_;
  /// By the call's number and its first arguments, so that a lock is read once for all its waiters.
  std::map<std::array<std::uint64_t, 4>, model::Wait> locks_;
};

/// Takes what a classified snapshot, begun at `now`, shows of a thread that `is_in_same_wait`.
void learn_from_stack(WaitState& state, const model::Snapshot& snapshot, const model::Thread& thread,
                      base::Clock::time_point now);

/// Whether a thread has not been on a CPU between a snapshot and a reading of its counts.
bool has_not_run(const model::Thread& thread, const source::RunCounts& counts);

/// Whether a thread of a snapshot is in the wait in which it was last polled.
bool is_in_same_wait(const model::Thread& thread, const WaitState& state);

}  // namespace threadvitals::watch
