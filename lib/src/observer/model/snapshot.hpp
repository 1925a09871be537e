#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/listener.hpp"
#include "observer/model/pool.hpp"
#include "observer/model/thread.hpp"

namespace threadvitals::model {

/// A count of threads that a watching observer has seen only to rise.
struct ThreadGrowth {
  std::size_t from = 0;
  double seconds = 0;
};

/// A thread that a watching observer has seen to end, after it had lived for a while.
struct EndedThread {
  int id = 0;
  std::string name;
  double seconds_ago = 0;
};

/// The signal that ended a process, as its core file records it.
struct Crash {
  int signal = 0;
  /// The thread that took it.
  int thread_id = 0;
  std::optional<std::uint64_t> fault_address;
  /// Set if another process sent it; 0 for one outside its PID namespace.
  std::optional<int> sender_pid;
};

/// One process at one moment: its pools, and its threads with their stacks.
struct Snapshot {
  /// When the first stack was copied.
  Time time;
  std::string host;
  int pid = 0;
  std::string process;
  std::vector<Module> modules;
  std::vector<Pool> pools;
  /// In order of id.
  std::vector<Thread> threads;
  /// False if the observer may not read this process's stacks; a note then says how to allow it.
  bool stacks_readable = true;
  /// False if its runtime has locks that no permission would let us read, as Go and a JVM have. It is then
  /// `unchecked`.
  bool locks_readable = true;
  /// The share of recent scheduling periods in which its cgroup ran out of CPU quota; 0 if unknown.
  double throttled_share = 0;
  /// What is missing from this snapshot, why, and what to do about it: a sentence or two each.
  std::vector<std::string> notes;
  /// Why some or all of its threads could not be checked for deadlock, as a phrase. If this is set, the lack
  /// of a finding means nothing.
  std::string unchecked;
  /// Its cgroup is frozen, so that no thread runs, whatever it seems to wait for.
  bool frozen = false;
  /// Its command line, which servers rewrite to say what they are doing.
  std::string title;
  /// How many threads it has, also if `threads` holds only some.
  std::size_t thread_count = 0;
  std::optional<ThreadGrowth> thread_growth;
  /// How long a wait must last to be a stall; 0 if none is.
  double stall_after_seconds = 10;
  /// The other processes that its waits lead to. One that may not be read has a single thread, with only its
  /// id, name and kernel state.
  std::vector<Snapshot> others;
  /// The user who may fetch it from the agent: see `watch::ProcessOwner`.
  std::optional<std::uint32_t> owner;
  /// It is from a core file: no wait has a length, and the ages of tasks are lower bounds.
  bool recorded = false;
  std::optional<Crash> crash;
  std::vector<Listener> listeners;
  /// How long a client must wait for that to be an exhaustion; 0 if it never is.
  double exhausted_after_seconds = 5;
  /// It is looked for only when clients have waited that long.
  std::optional<ReachedLimit> reached_limit;
  /// The peers that have closed a connection which it keeps open. They are looked for beside a spinning
  /// thread.
  std::vector<std::string> closed_peers;
  /// The last few, oldest first.
  std::vector<EndedThread> ended_threads;
  std::vector<WorkerDeath> killed_workers;
};

}  // namespace threadvitals::model
