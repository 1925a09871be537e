#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/pool.hpp"
#include "observer/model/thread.hpp"

namespace threadvitals::model {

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
  /// The share of recent scheduling periods in which its cgroup ran out of CPU quota; 0 if unknown.
  double throttled_share = 0;
  /// What is missing from this snapshot, why, and what to do about it: a sentence or two each.
  std::vector<std::string> notes;
  /// The user who may fetch it from the agent: see `watch::ProcessOwner`.
  std::optional<std::uint32_t> owner;
};

}  // namespace threadvitals::model
