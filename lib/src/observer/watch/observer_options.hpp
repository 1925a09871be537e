#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "observer/model/incident.hpp"
#include "observer/notify/notifier_options.hpp"
#include "observer/source/live/network.hpp"
#include "observer/source/process_source.hpp"
#include "observer/symbols/shared_tables.hpp"
#include "observer/watch/watched_processes.hpp"

namespace threadvitals::watch {

/// $XDG_STATE_HOME/threadvitals, else under ~/.local/state; empty if the user has no home.
std::filesystem::path default_dump_directory();

/// Made absolute, since a daemon changes its working directory after it has started. A leading `~` is the
/// home folder: no shell expands it in `--flag=~/x`, a unit file or a URL.
std::filesystem::path anchored(const std::filesystem::path& directory);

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
  /// A count of 0 still logs what happens, but records no incidents.
  std::size_t max_dumps = 50;
  std::size_t max_dump_bytes = std::size_t{256} << 20;
  /// How long a write or read of an incident is waited for.
  std::chrono::milliseconds disk_patience = std::chrono::seconds(10);
  /// As in `snapshot::SnapshotterOptions`.
  std::optional<int> dump_signal;
  std::vector<std::string> debug_directories;
  /// The first that matches wins, also over a worker's pool.
  std::vector<GroupRule> group_rules;
  /// Called on a thread of its own, one incident at a time, with its readable file if that was written.
  std::function<void(const std::shared_ptr<const model::Incident>&, const std::filesystem::path&)>
      on_incident;
  /// This process's ledger, for when it is the one that is attached.
  std::span<const std::byte> own_ledger;
  /// How long a wait must last to be a stall; 0 turns stalls off.
  std::chrono::milliseconds stall_after = std::chrono::seconds(10);
  /// How far back the samples of threads go; 0 takes none.
  std::chrono::milliseconds history = std::chrono::minutes(15);
  /// Its dumps are only for whoever started it, as `top`'s are. They interrupt no thread, and follow a wait
  /// into any process. Until the first look is over, they take their time to decide, as `dump` does.
  bool for_terminal = false;
  /// If set, every process is read through this, and not through /proc.
  source::SourceOpener source;
  /// Shared by the copies of these options.
  std::shared_ptr<WatchedProcesses> watched = std::make_shared<WatchedProcesses>();
  std::shared_ptr<symbols::SharedTables> tables = std::make_shared<symbols::SharedTables>();
  notify::NotifierOptions alertmanager;
  /// How long a client must wait, with nobody free, for that to be an exhaustion; 0 turns those off.
  std::chrono::milliseconds exhausted_after = std::chrono::seconds(5);
  /// Shared by the copies of these options.
  std::shared_ptr<live::Networks> networks = std::make_shared<live::Networks>();
  /// The agent's whole dump directory is kept within this.
  std::uint64_t max_total_bytes = std::uint64_t{1} << 30;
  /// A hang is followed into another user's watched process. What shows that process has no owner.
  bool crosses_users = false;
};

}  // namespace threadvitals::watch
