#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/incident.hpp"

namespace threadvitals::watch {

/// $XDG_STATE_HOME/threadvitals, else under ~/.local/state; empty if the user has no home.
std::filesystem::path default_dump_directory();

/// Puts the threads whose whole name matches into a group; the group's name may use $1.
struct GroupRule {
  std::string pattern;
  std::string group;
};

/// Reads REGEX=NAME. Throws std::invalid_argument, naming what is wrong.
GroupRule parse_group_rule(std::string_view text);

struct ObserverOptions {
  /// Each process name has its subfolder. Empty keeps incidents in memory only.
  std::filesystem::path dump_directory;
  /// Between two incidents of one pool and kind.
  std::chrono::milliseconds dump_interval = std::chrono::minutes(10);
  /// Incidents kept for each process name, and their bytes; the newest is kept whatever its size.
  std::size_t max_dumps = 50;
  std::size_t max_dump_bytes = std::size_t{256} << 20;
  /// False still logs what happens, but records no incidents.
  bool record_incidents = true;
  /// As in `snapshot::SnapshotterOptions`.
  std::optional<int> dump_signal;
  std::vector<std::string> debug_directories;
  /// The first that matches wins, also over a worker's pool.
  std::vector<GroupRule> group_rules;
  /// Called on a thread of its own, one incident at a time.
  std::function<void(const model::Incident&)> on_incident;
};

}  // namespace threadvitals::watch
