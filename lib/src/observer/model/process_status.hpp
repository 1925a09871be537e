#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "observer/model/finding.hpp"
#include "observer/model/listener.hpp"
#include "observer/model/pool.hpp"
#include "observer/model/thread.hpp"

namespace threadvitals::model {

/// The threads that share a pool or a name. The totals include threads that have gone.
struct ThreadGroup {
  std::string name;
  std::uint64_t running = 0;
  std::uint64_t sleeping = 0;
  std::uint64_t uninterruptible = 0;
  std::uint64_t stopped = 0;
  double cpu_seconds = 0;
  double runqueue_wait_seconds = 0;
  std::uint64_t context_switches = 0;
  std::uint64_t started = 0;
  std::uint64_t exited = 0;
  /// Its waiting threads that are not idle, and the longest of their waits for a lock.
  std::map<WaitKind, std::uint64_t> waiting;
  double longest_lock_wait_seconds = 0;
};

/// Alerts for Alertmanager: posts that it took, posts that failed, and alerts that were given up.
struct Notifications {
  std::uint64_t sent = 0;
  std::uint64_t failed = 0;
  std::uint64_t dropped = 0;
};

/// How a watched process ended.
struct Exit {
  int pid = 0;
  Time time;
  /// Where known.
  std::optional<int> signal;
};

/// Where a service runs. What is not known is empty.
struct Identity {
  std::string unit;
  std::string container;
  std::string pod;
  std::string pod_namespace;
};

/// What the agent's limits have left out.
struct Omissions {
  std::uint64_t unwatched_processes = 0;
  std::uint64_t evicted_incidents = 0;
};

/// What is known of one service without taking a dump.
struct ProcessStatus {
  std::string process;
  /// The target's; 0 while it is absent.
  int pid = 0;
  bool stacks_readable = false;
  std::vector<Pool> pools;
  /// Pools and workers that the ledger had no room for.
  std::uint64_t ledger_overflow = 0;
  std::vector<ThreadGroup> groups;
  /// Those that hold now.
  std::vector<Finding> findings;
  /// By `Kind`.
  std::array<std::uint64_t, all_kinds.size()> incidents{};
  std::uint64_t requested_dumps = 0;
  std::uint64_t incident_dumps = 0;
  std::uint64_t dump_failures = 0;
  /// As in `Snapshot`.
  std::string unchecked;
  bool locks_readable = true;
  /// As in `Snapshot`.
  std::optional<std::uint32_t> owner;
  Notifications notifications;
  /// Set while it is absent, if it has run.
  std::optional<Exit> exit;
  /// When each finding was raised. A very new one is missing.
  std::map<FindingId, Time> held_since;
  /// The lines of a recent dump's summary, while someone asks for them: see `Observer::want_briefing`.
  std::vector<std::string> summary;
  std::optional<Time> summary_time;
  std::vector<Listener> listeners;
  /// The pids of its other processes, which may outlive the target.
  std::vector<int> descendants;
  /// Only the agent looks for it.
  std::optional<Identity> identity;

  bool is_running() const { return pid != 0 || !descendants.empty(); }
};

}  // namespace threadvitals::model
