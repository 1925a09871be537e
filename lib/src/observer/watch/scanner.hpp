#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "observer/watch/process.hpp"
#include "observer/watch/wait_tracker.hpp"

namespace threadvitals::watch {

/// Looks for the findings that need stacks without being asked, cheaply, and waking no thread.
///
///   a sweep           reads each thread's run count, and the system call of those that have run
///   classifying       takes the stack of a thread that has settled in a wait, once for each such wait
///   an examination    takes a dump when the set of suspects changes, and keeps its findings
///
/// The more each of these costs, the rarer it is. Not thread-safe.
class Scanner {
 public:
  explicit Scanner(Process& process) : process_(process) {}

  /// Call it once a second. Returns the findings that hold.
  const std::vector<model::Finding>& scan(std::span<const model::Pool> pools, base::Clock::time_point now);

  /// Why the scans have not checked everything, as a phrase; empty if they have. That includes the first
  /// seconds, in which a hang cannot be told from a wait that has just begun.
  std::string unchecked() const;

  std::optional<model::ThreadGrowth> thread_growth(base::Clock::time_point now) const;

  /// What the scans have shown of the threads, and whether the last one looked at all of them.
  const WaitTracker& tracker() const { return tracker_; }
  bool has_swept() const { return has_swept_; }

 private:
  /// A change in any of this calls for another examination.
  struct Suspect {
    std::uint64_t run_count = 0;
    int owner = 0;
    /// How many of the times that matter to a finding its wait has outlasted.
    int age = 0;
    /// By the locks' owners alone, it is in a cycle or behind one, or waits for a thread that has gone.
    bool in_cycle = false;

    bool operator==(const Suspect&) const = default;
  };
  /// By thread id.
  using Suspects = std::map<int, Suspect>;

  void update_findings(std::span<const model::Pool> pools, base::Clock::time_point now);
  void sweep(std::span<const model::Pool> pools, base::Clock::time_point now);
  void poll_again(base::Clock::time_point now);
  void classify(base::Clock::time_point now);
  model::Dump look_at(const snapshot::Request& request, base::Clock::time_point now);
  bool first_look_is_over(base::Clock::time_point now) const;
  void note_thread_count(std::size_t count, base::Clock::time_point now);

  Suspects find_suspects(std::span<const model::Pool> pools, base::Clock::time_point now) const;
  std::set<int> threads_in_cycles(base::Clock::time_point now) const;
  void add_starving_workers(Suspects& suspects, std::span<const model::Pool> pools) const;
  std::vector<model::Finding> examine(const Suspects& suspects, base::Clock::time_point now);
  void keep_findings_in_doubt(std::vector<model::Finding>& found, const std::set<int>& awake);

  Process& process_;
  WaitTracker tracker_;
  base::Clock::time_point next_sweep_;
  bool has_swept_ = false;
  base::Clock::time_point next_classification_;
  std::string sweep_problem_;
  std::string failure_;
  std::string runtime_problem_;
  std::optional<base::Clock::time_point> first_scan_;
  bool has_looked_ = false;

  /// What the last examination was of, and what it found.
  Suspects examined_;
  std::vector<model::Finding> findings_;
  std::set<int> in_findings_;
  std::string examination_problem_;
  /// How many examinations in a row have kept a finding that they did not see.
  int doubts_ = 0;
  /// When there may be another: for a new cycle, for any change, and with no change.
  base::Clock::time_point next_for_cycle_;
  base::Clock::time_point next_for_change_;
  base::Clock::time_point next_anyway_;

  /// The count of threads has not fallen since it was `lowest`, and has risen at `rises` sweeps.
  struct Growth {
    std::size_t lowest = 0;
    std::size_t latest = 0;
    int rises = 0;
    base::Clock::time_point since;
    base::Clock::time_point last_rise;
  } growth_;
};

}  // namespace threadvitals::watch
