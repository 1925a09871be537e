#pragma once

#include <optional>

#include "observer/base/descriptor.hpp"
#include "targets/process.hpp"

namespace threadvitals::agent {

/// One process for its whole life, never a later one with the same id.
class ProcessHandle {
 public:
  explicit ProcessHandle(const Target& target);

  /// Readable once the process has ended. Negative where there is no pidfd (before Linux 5.3, or under
  /// some seccomp profiles); then only asking `ended` tells.
  int descriptor() const { return pidfd_.get(); }

  bool ended() const;

  /// Once it has ended, its status as `waitpid` gives it. Before Linux 6.15 that is known only until its
  /// parent collects it, and only to a user who may trace it.
  std::optional<int> wait_status() const;

 private:
  std::optional<proc::Stat> own_stat() const;

  pid_t pid_;
  std::uint64_t start_ticks_;
  base::Descriptor pidfd_;
};

}  // namespace threadvitals::agent
