#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "observer/watch/process.hpp"
#include "observer/watch/wait_tracker.hpp"

namespace threadvitals::watch {

/// Takes the samples of a process's history. The scanner's sweep tells it who has run, and it takes the
/// stacks of only those, without signalling or stopping any. Not thread-safe.
///
/// It earns CPU time at a fixed rate and saves some up, so a burst of activity is sampled every second, and a
/// process that is always dear to sample less often.
class Sampler {
 public:
  /// `cpu_share` is the part of one core that it may use.
  explicit Sampler(Process& process, double cpu_share = 0.004) : process_(process), cpu_share_(cpu_share) {}

  /// Call it once a second, after the scan. `swept` is whether that has just looked at every thread.
  void sample(const WaitTracker& tracker, bool swept, base::Clock::time_point now);
  /// Whether that call left no thread for later.
  bool is_up_to_date() const { return is_up_to_date_; }

 private:
  using Seconds = std::chrono::duration<double>;

  /// A thread as of its last stack.
  struct Seen {
    /// Empty for a thread that is left out: one of an observer's own, or a main thread that has exited.
    history::Entry entry;
    std::uint64_t run_count = 0;
    /// Of a running thread: how often it had slept.
    std::optional<std::uint64_t> sleeps;
    /// Who held its lock then, by the tracker.
    int tracked_owner = 0;
    base::Clock::time_point time;
    /// It has run of late, so it is looked at between sweeps too.
    bool active = false;
    /// Its wait was read beside every other thread's stack, which may tell the holder of a lock.
    bool searched = false;
  };

  void take_all(const WaitTracker& tracker, bool swept, base::Clock::time_point now);
  bool can_afford(const WaitTracker& tracker, base::Clock::time_point now);
  std::set<int> observers_in_hosts_locks(const WaitTracker& tracker) const;
  std::vector<int> choose(const WaitTracker& tracker, const source::ProcessSource& source, bool swept,
                          base::Clock::time_point now);
  void add_dependents(const WaitTracker& tracker, std::vector<int>& ids) const;
  bool take(std::span<const int> ids, const WaitTracker& tracker, const source::ProcessSource& source,
            base::Clock::time_point now);
  void add_unmoved_holders(model::Snapshot& snapshot) const;
  void note(const model::Snapshot& snapshot, const model::Thread& thread, const WaitTracker::Tracked& tracked,
            const source::ProcessSource& source, base::Clock::time_point now);
  void publish(base::Clock::time_point now);

  /// The most that it saves up, and that it borrows for a lock that has begun or ceased to hold threads up.
  static constexpr Seconds most_credit{0.1};
  /// Threads may come faster than they can be sampled.
  static constexpr int most_first_rounds = 10;

  Process& process_;
  const double cpu_share_;
  /// By thread id.
  std::map<int, Seen> seen_;
  std::set<int> in_hosts_locks_;
  history::Store::Facts facts_;
  Seconds credit_ = most_credit;
  std::optional<base::Clock::time_point> last_call_;
  /// The threads that had waited for a lock for a while at the last sample.
  std::vector<int> held_up_;
  /// Every thread has had its first stack taken, which is paid for once and not out of the credit.
  bool knows_all_ = false;
  int first_rounds_ = 0;
  bool is_up_to_date_ = false;
};

}  // namespace threadvitals::watch
