#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "observer/watch/observer.hpp"
#include "targets/process_handle.hpp"
#include "targets/selection.hpp"
#include "targets/service_names.hpp"

namespace threadvitals::agent {

/// Keeps an observer attached to the selected processes as they start and end. For one thread.
class Follower {
 public:
  /// Throws std::runtime_error if a PID is not that of a live process.
  Follower(const Selection& selection, watch::Observer& observer, base::Log& log);

  /// Watches one more, outside the selection.
  void add(const Target& target) { add_target(target, {}, base::Clock::now()); }

  /// Catches up with what has started and ended. Trouble is logged, never thrown.
  void update(base::Clock::time_point now = base::Clock::now());

  /// Sleeps until an update is due, or `descriptor` is readable.
  void wait(int descriptor) const;

 private:
  struct Followed {
    Target target;
    ProcessHandle handle;
    std::string service;
    bool is_descendant = false;
    pid_t session = 0;
    base::Clock::time_point since;
  };

  void search(base::Clock::time_point now);
  void follow_pid_file(std::size_t file, const std::map<std::size_t, Target>& all,
                       base::Clock::time_point now);
  bool has_room();
  void add_target(const Target& target, ServiceNames::Arrival arrival, base::Clock::time_point now);
  void add_descendant(const Target& target, const std::string& service);
  void release(pid_t pid, watch::Ending ending, base::Clock::time_point now);
  void release_ended(base::Clock::time_point now);
  void release_daemons_of(const Followed& launcher, base::Clock::time_point now);
  void forget(const std::string& service, base::Clock::time_point now);

  watch::Observer& observer_;
  base::Log& log_;
  const bool with_children_;
  TargetFinder finder_;
  ServiceNames names_;
  std::map<pid_t, Followed> followed_;
  std::set<std::string> logged_absences_;
  bool warned_of_limit_ = false;
  bool has_searched_ = false;
  base::Clock::time_point next_search_;
};

}  // namespace threadvitals::agent
