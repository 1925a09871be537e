#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "ledger/event.hpp"
#include "observer/source/thread_ids.hpp"

namespace threadvitals::snapshot {

/// Finds probed workers whose thread has ended without running its destructors. The probe finds them too, but
/// only when it is next used, which in a hung process is never.
///
/// One thread at a time may use it.
class VanishedWorkers {
 public:
  using Clock = std::chrono::steady_clock;

  explicit VanishedWorkers(pid_t pid);

  /// Looks for the threads of these pools, and returns the deaths that are new.
  std::vector<ledger::DeathEvent> find(const std::vector<ledger::PoolReading>& pools, Clock::time_point now);

  /// Takes the workers that `find` has returned out of the readings, as the probe will out of the ledger.
  void remove_from(std::vector<ledger::PoolReading>& pools) const;

  /// Whether `find` has returned this death already.
  bool has_reported(const ledger::DeathEvent& death) const;

 private:
  struct Absence {
    Clock::time_point first;
    Clock::time_point last;
    bool reported = false;
    /// As it was when first missed, so that its task's time stops there.
    ledger::WorkerReading worker;
  };

  bool is_present(std::uint64_t namespace_id);
  bool process_lives() const;

  const pid_t pid_;
  const bool in_other_namespace_;
  /// By pool id and thread id.
  std::map<std::pair<std::uint64_t, std::uint64_t>, Absence> absences_;
  source::ThreadIds ids_;
};

}  // namespace threadvitals::snapshot
