#pragma once

#include <array>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "observer/watch/thread_table.hpp"

namespace threadvitals::watch {

/// What each thread of a process waits in, and since when, from one poll to the next. It reads a thread's
/// system call only if the thread has run, and never a stack: what a stack tells is given to `learn`, and
/// holds for as long as the thread comes back to the same wait. Not thread-safe.
class WaitTracker {
 public:
  /// What tells one wait from another: the call's number, where it was made, and its futex or descriptor.
  using Place = std::array<std::uint64_t, 4>;

  /// What a thread's stack has shown of its wait.
  struct Known {
    Place place{};
    model::WaitKind kind = model::WaitKind::other;
    bool idle = false;
    /// Were it to last, it could be part of a finding.
    bool may_matter = false;
    bool for_process = false;
    std::uint64_t progress_address = 0;
    /// The processes that could take what it writes.
    std::vector<int> readers;
  };

  struct Tracked {
    ThreadTable::Sample sample;
    /// Holds until the thread runs; nothing if it was running, or could not be read.
    std::optional<source::SystemCall> call;
    /// By the call and the memory alone. The owner is as the process sees it, and 0 if it waits for no
    /// thread.
    model::WaitKind kind = model::WaitKind::other;
    int owner = 0;
    std::uint64_t lock_address = 0;
    /// Where it was last seen to wait, and since when it has been seen only there, with the same owner.
    Place place{};
    base::Clock::time_point in_place_since;
    /// Since when it is known to have got no further.
    base::Clock::time_point stuck_since;
    std::optional<Known> known;
    /// The lock's count of changes of hands or, if it is running, how often it has slept.
    std::optional<std::uint64_t> progress;
    bool progress_stood_still = false;
    /// When the lock last changed hands, or a reader read, while the thread slept on.
    std::optional<base::Clock::time_point> passed_over;
    std::optional<std::uint64_t> bytes_read;

    const Known* knowledge() const { return call && known && known->place == place ? &*known : nullptr; }
  };

  /// Takes the threads that were polled. With `all`, the others have gone.
  void update(source::ProcessSource& source, std::span<const ThreadTable::Sample> samples, bool all,
              base::Clock::time_point now);

  /// Takes what an examined snapshot, begun at `now`, shows of its threads.
  void learn(const model::Snapshot& snapshot, base::Clock::time_point now);

  /// By id.
  const std::map<int, Tracked>& threads() const { return threads_; }

  /// The threads that are not idle, in order of id.
  std::vector<ThreadTable::Activity> activities(base::Clock::time_point now) const;

 private:
  void update_call(const source::ProcessSource& source, Tracked& tracked, bool ran,
                   base::Clock::time_point now);
  static void update_readers(source::ProcessSource& source, Tracked& tracked, base::Clock::time_point now);
  static void update_time(const source::ProcessSource& source, Tracked& tracked, base::Clock::time_point now);

  std::map<int, Tracked> threads_;
  /// Locks whose owner has been seen to wait for them, and to run again.
  std::set<std::uint64_t> gates_;
};

}  // namespace threadvitals::watch
