#pragma once

#include <string>

#include "observer/base/descriptor.hpp"
#include "observer/watch/process.hpp"

namespace threadvitals::watch {

/// Keeps another process's ledger attached: it may appear at any time, and an exec replaces it.
/// Not thread-safe.
class LedgerFinder {
 public:
  explicit LedgerFinder(Process& process) : process_(process) {}

  /// When `look` should next be called, while the process has no ledger.
  base::Clock::time_point due() const { return due_; }
  /// Whether that is worth a wake-up between two ticks.
  bool is_eager() const { return pause_ < std::chrono::seconds(1); }
  void look(base::Clock::time_point now);

  /// Drops the ledger if the process has called exec since it was found.
  void check_for_exec(base::Clock::time_point now);

  /// Why a ledger that is there cannot be read; empty if there is no such trouble.
  const std::string& problem() const { return problem_; }

 private:
  Process& process_;
  base::Clock::time_point due_;
  base::Clock::duration pause_{};
  /// The process's, at the last look that found nothing.
  std::optional<std::chrono::nanoseconds> cpu_time_;
  /// /proc/PID/maps, which stays bound to the address space that it was opened on.
  base::Descriptor maps_;
  std::string problem_;
};

}  // namespace threadvitals::watch
