// Which processes the command line means.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "targets/pid_file.hpp"
#include "targets/process.hpp"

namespace threadvitals::agent {

struct Selection {
  std::vector<pid_t> pids;
  std::vector<std::string> names;
  std::vector<std::string> pid_files;
  bool instrumented = false;
  bool children = false;
  /// Every service, in place of all the above, but for those whose whole names match these patterns.
  bool host = false;
  std::vector<std::string> excludes;
};

/// Finds the selected processes again and again, cheaply. It never matches the agent by name or descent.
class TargetFinder {
 public:
  struct Found {
    /// Oldest first, so that a pre-fork server's master comes before its workers.
    std::vector<Target> targets;
    /// By the file's place in the selection. These are listed also if they are known.
    std::map<std::size_t, Target> in_pid_files;
    /// Why a name or a PID file gave none, a sentence each.
    std::vector<std::string> absences;
  };

  /// A PID means the process that has it now: throws std::runtime_error if none does.
  explicit TargetFinder(Selection selection);

  /// Those that are not among `known`. An old process that comes to match, by exec or dlopen, may take
  /// a few seconds to be found.
  Found find(const std::set<pid_t>& known);

 private:
  using Clock = std::chrono::steady_clock;
  struct Candidate {
    pid_t pid;
    proc::Stat stat;
  };

  std::vector<Candidate> due_for_a_look(const std::set<pid_t>& chosen);
  void search(std::set<pid_t>& chosen, Found& found);

  Selection selection_;
  std::vector<Target> given_;
  std::vector<PidFile> pid_files_;
  std::map<pid_t, Clock::time_point> next_look_;
};

/// For a command that looks once. Never empty: throws std::runtime_error, naming the cause, if any part
/// of the selection matches nothing. A PID may be a zombie's.
std::vector<Target> targets_now(const Selection& selection);

}  // namespace threadvitals::agent
