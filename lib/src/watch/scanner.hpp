#pragma once

#include <map>
#include <span>
#include <vector>

#include "watch/process.hpp"

namespace threadvitals::watch {

/// Looks for deadlocks, abandoned locks and starvation without being asked, cheaply, and waking no thread.
///
/// A sweep reads each thread's run count, and the system call of those that have run. Only threads that
/// then stay in a wait for a lock, or starve a pool, have their stacks copied, and only when that set
/// changes. The more a sweep costs, the rarer it is. Not thread-safe.
class Scanner {
 public:
  explicit Scanner(Process& process) : process_(process) {}

  /// Call it once a second. Returns the findings that hold.
  const std::vector<model::Finding>& scan(std::span<const model::Pool> pools, Clock::time_point now);

 private:
  struct Seen {
    ThreadTable::Sighting sighting;
    /// Its system call was read while it was blocked, so it holds until the thread runs.
    bool settled = false;
    bool on_a_lock = false;
    /// The thread that it joins, as the process sees it; 0 if none.
    int joins = 0;
  };
  /// Thread ids, with their run counts.
  using Suspects = std::map<int, std::uint64_t>;

  Seen updated(const Seen& before, const ThreadTable::Sighting& sighting) const;
  void sweep(std::span<const model::Pool> pools, Clock::time_point now);
  void look_again(Clock::time_point now);
  void add_lock_suspects(Suspects& suspects) const;
  void add_starving_workers(Suspects& suspects, std::span<const model::Pool> pools) const;
  bool is_accused(int id) const;
  std::vector<model::Finding> examine(const Suspects& suspects);

  Process& process_;
  std::map<int, Seen> seen_;
  Clock::time_point next_sweep_;
  /// What the last look at stacks was of, and what it found.
  Suspects examined_;
  std::vector<model::Finding> findings_;
  /// A thread has exited since, and may have left a lock behind.
  bool thread_exited_ = false;
  Clock::time_point earliest_look_;
  Clock::time_point latest_look_;
};

}  // namespace threadvitals::watch
