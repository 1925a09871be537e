// Telling threads that wait for new work from those that wait in the middle of some.
#pragma once

#include <set>

#include "observer/diagnose/wait_graph.hpp"

namespace threadvitals::diagnose {

/// Whether a thread waits for a lock only to take its turn at waiting for work: the holder took the lock in
/// the same function, and waits there for a connection, an event or a message. That is leader and followers.
bool is_follower(const model::Snapshot& top, Node waiter);

/// Sets each thread's `idle`. No thread in `in_trouble` is, nor the holder of a lock that others need.
void mark_idle_threads(model::Snapshot& snapshot, const std::set<int>& in_trouble);

}  // namespace threadvitals::diagnose
