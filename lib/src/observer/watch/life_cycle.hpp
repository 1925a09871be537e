#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "observer/model/held_finding.hpp"
#include "observer/model/process_status.hpp"

namespace threadvitals::watch {

/// The life cycle of a service's findings, which /health, incidents, alerts and the page all follow.
///
///   raised    a look at one of its processes shows a `model::FindingId` that did not hold
///   holding   the last look at some process showed it, or could not check for it
///   cleared   each process that showed it has been seen without it, or has ended
///
/// Any thread may call any member.
class LifeCycle {
 public:
  /// What one look at one process has shown.
  struct Look {
    std::span<const model::Finding> findings;
    std::span<const model::Pool> pools;
    /// False if it could not check all that needs stacks.
    bool checked = true;
  };

  /// Returns what holds in the whole service, gravest first. For a process that has ended, pass no look.
  std::vector<model::HeldFinding> update(int pid, const Look& look, model::Time now);

  /// Takes a status with the findings of all the service's processes. Leaves one for each id, and none that
  /// needs stacks and has not been raised. Those from the ledger are newer than the last look, so they stay.
  void add_to(model::ProcessStatus& status) const;

 private:
  /// A stuck task, by its pool, thread and serial number; or a halted key, by its pool and name.
  using Part = std::tuple<std::uint64_t, int, std::uint64_t, std::string>;

  struct Sighting {
    model::Finding finding;
    std::set<Part> parts;
    bool checked = true;
  };

  struct Entry {
    model::Time since;
    std::uint64_t raise = 0;
    int raised_by = 0;
    std::map<int, Sighting> by_pid;
  };

  static std::set<Part> parts_of(const model::Finding& finding, std::span<const model::Pool> pools);

  mutable std::mutex mutex_;
  std::map<model::FindingId, Entry> entries_;
  std::uint64_t raises_ = 0;
};

}  // namespace threadvitals::watch
