#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/dump.hpp"
#include "observer/model/history.hpp"

namespace threadvitals::model {

/// An incident as a list shows it.
struct IncidentEntry {
  /// Letters, digits, '-' and '_' only, so it is safe in a URL and as a file name.
  std::string id;
  Kind kind = Kind::exhaustion;
  std::string process;
  /// Empty if it concerns no single pool.
  std::string pool;
  /// When it happened; the dump has the time at which the stacks were taken.
  Time time;
  std::string summary;
  /// Its snapshot's. It is stored, because another user's process may take the name later.
  std::optional<std::uint32_t> owner;
  /// These tell the process from others that have had its name. Older files have no start time.
  int pid = 0;
  std::optional<Time> process_start_time;
  /// The ids of the causes in its findings' `FindingId`s, which tell two stalls of one process apart.
  std::vector<std::uint64_t> cause_ids;
};

/// The threads that were never on a CPU between an incident's dump and a second look.
struct Stillness {
  double seconds = 0;
  std::vector<int> thread_ids;
};

struct Incident {
  IncidentEntry entry;
  /// The pool as of the rejection, which the dump may be too late to show.
  std::optional<Exhaustion> exhaustion;
  /// The pools' minute before.
  std::vector<PoolHistory> history;
  std::optional<Stillness> stillness;
  Dump dump;
  /// The threads' minute before, with no pools. Older files, and an observer with no history, have none.
  std::optional<History> lead_up;
};

}  // namespace threadvitals::model
