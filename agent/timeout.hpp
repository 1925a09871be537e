#pragma once

#include <set>
#include <vector>

#include "observer/watch/observer_options.hpp"
#include "targets/process.hpp"

namespace threadvitals::agent {

/// The time limit of `run`'s command. Make it just before the command starts: from then on this process
/// adopts the orphans among its descendants, so that a test's detached server is dumped and ended too.
class Timeout {
 public:
  explicit Timeout(std::chrono::milliseconds length);

  bool has_passed() const { return base::Clock::now() - start_ >= length_; }

  /// Prints their dump to standard error. Then it sends them SIGTERM, and SIGKILL five seconds later.
  void dump_and_end(const Target& command, const watch::ObserverOptions& options) const;

 private:
  std::vector<Target> descendants() const;

  const std::chrono::milliseconds length_;
  const base::Clock::time_point start_ = base::Clock::now();
  /// Those that a shell had started before it became this program, by pid and start. They are not the
  /// command's.
  std::set<std::pair<pid_t, std::uint64_t>> inherited_;
};

}  // namespace threadvitals::agent
