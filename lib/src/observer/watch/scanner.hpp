#pragma once

#include <set>
#include <span>
#include <vector>

#include "observer/watch/process.hpp"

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
  explicit Scanner(Process& process) : process_(process), table_(process.threads()) {}

  /// Call it once a second. Returns the findings that hold.
  const std::vector<model::Finding>& scan(std::span<const model::Pool> pools, base::Clock::time_point now);

  /// Why the scans have not checked everything, as a phrase; empty if they have. That includes the first
  /// seconds, in which a hang cannot be told from a wait that has just begun.
  std::string unchecked() const;

  std::optional<model::ThreadGrowth> thread_growth(base::Clock::time_point now) const;

  /// What the scans have shown of the threads, and whether the last one looked at all of them.
  const ThreadTable& tracker() const { return table_; }
  bool has_swept() const { return has_swept_; }

 private:
  void update_findings(std::span<const model::Pool> pools, base::Clock::time_point now);
  void sweep(std::span<const model::Pool> pools, base::Clock::time_point now);
  void poll_again(base::Clock::time_point now);
  void classify(base::Clock::time_point now);
  model::Dump look_at(const snapshot::Request& request, base::Clock::time_point now);
  bool first_look_is_over(base::Clock::time_point now) const;

  void mark_suspects(base::Clock::time_point now) const;
  void mark_starving_workers(const model::Pool& pool) const;
  bool is_examination_due(std::size_t suspects, base::Clock::time_point now) const;
  std::vector<model::Finding> examine(base::Clock::time_point now);
  bool has_not_moved(const model::Finding& finding) const;
  void keep_findings_in_doubt(std::vector<model::Finding>& found, const std::set<int>& awake);

  Process& process_;
  ThreadTable& table_;
  std::optional<base::Clock::time_point> first_scan_;
  bool has_looked_ = false;
  base::Clock::time_point next_sweep_;
  bool has_swept_ = false;
  base::Clock::time_point next_classification_;
  base::Clock::time_point next_exploration_;
  std::string sweep_problem_;
  std::string failure_;
  std::string runtime_problem_;

  /// When the last examination was, how many suspects it had, and what it found.
  base::Clock::time_point examined_at_;
  std::size_t examined_suspects_ = 0;
  std::vector<model::Finding> findings_;
  std::string examination_problem_;
  /// What it cost, which sets the pause before the next.
  base::Clock::duration examination_cost_{};
  /// How many examinations in a row have kept a finding that they did not see.
  int doubts_ = 0;
  /// How many in a row have caught a lock's owner awake, and so may have missed a cycle through it.
  int misses_ = 0;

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
