#pragma once

#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "observer/watch/process.hpp"

namespace threadvitals::watch {

/// Looks for deadlocks, abandoned locks and starvation without being asked, cheaply, and waking no thread.
///
/// A sweep reads each thread's run count, the system call of those that have run, and the owner of each
/// lock that is waited for. Stacks are copied only of threads that then seem stuck for good, and only when
/// that set changes. The more a sweep costs, the rarer it is. Not thread-safe.
class Scanner {
 public:
  explicit Scanner(Process& process) : process_(process) {}

  /// Call it once a second. Returns the findings that hold.
  const std::vector<model::Finding>& scan(std::span<const model::Pool> pools, base::Clock::time_point now);

 private:
  struct Seen {
    ThreadTable::Sample sample;
    /// Holds until the thread runs; nothing if it was running, or could not be read.
    std::optional<proc::SystemCall> call;
    /// As the process sees it; 0 if it waits for no thread.
    int owner = 0;
  };
  /// By thread id: its run count, and whom it waits for.
  using Suspects = std::map<int, std::pair<std::uint64_t, int>>;

  void update(std::span<const ThreadTable::Sample> samples);
  void sweep(std::span<const model::Pool> pools, base::Clock::time_point now);
  void look_again(base::Clock::time_point now);
  Suspects lock_suspects() const;
  void add_starving_workers(Suspects& suspects, std::span<const model::Pool> pools) const;
  bool is_in_finding(int id) const;
  std::vector<model::Finding> examine(const Suspects& suspects);

  Process& process_;
  std::map<int, Seen> seen_;
  base::Clock::time_point next_sweep_;
  /// What the last look at stacks was of, and what it found.
  Suspects examined_;
  std::vector<model::Finding> findings_;
  base::Clock::time_point earliest_look_;
  base::Clock::time_point latest_look_;
};

}  // namespace threadvitals::watch
