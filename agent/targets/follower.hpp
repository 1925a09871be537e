#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "observer/watch/observer.hpp"
#include "targets/process_handle.hpp"
#include "targets/selection.hpp"

namespace threadvitals::agent {

/// Keeps an observer attached to the selected processes as they start and end. For one thread.
class Follower {
 public:
  /// Throws std::runtime_error if a PID is not that of a live process.
  Follower(const Selection& selection, watch::Observer& observer, base::Log& log);

  /// Watches one more, outside the selection.
  void add(const Target& target);

  /// Catches up with what has started and ended. Trouble is logged, never thrown.
  void update();

  /// Sleeps until an update is due, or `descriptor` is readable.
  void wait(int descriptor) const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Followed {
    ProcessHandle handle;
    std::string name;
  };

  void search();
  void release_ended();
  void forget_absent();

  watch::Observer& observer_;
  base::Log& log_;
  TargetFinder finder_;
  std::map<pid_t, Followed> followed_;
  /// Listed with `up` 0 for as long as they are absent, which is what an alert looks for.
  std::set<std::string> lasting_names_;
  /// Stand-ins for processes known only by a PID file that has named none yet.
  std::set<std::string> provisional_names_;
  std::map<std::string, Clock::time_point> absent_since_;
  std::set<std::string> logged_absences_;
  bool warned_of_limit_ = false;
  Clock::time_point next_search_;
};

}  // namespace threadvitals::agent
