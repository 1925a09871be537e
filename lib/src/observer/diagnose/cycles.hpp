#pragma once

#include <vector>

#include "observer/model/wait_graph.hpp"

namespace threadvitals::diagnose {

using model::Node;

/// Threads that wait only for each other, by confirmed waits with no time limit, so that none can ever go on.
struct ProvenCycle {
  /// One way round, from its lowest thread: each waits for the next, and the last for the first.
  std::vector<Node> round;
  /// All who are part of it. Where a pool or a process is waited for, that is more than `round`.
  std::vector<Node> members;
  /// Those who are no part of it, but can never go on because of it.
  std::vector<Node> behind;
};

std::vector<ProvenCycle> proven_cycles(const model::Snapshot& top);

}  // namespace threadvitals::diagnose
