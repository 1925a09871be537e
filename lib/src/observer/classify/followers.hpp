#pragma once

#include "observer/model/wait_graph.hpp"

namespace threadvitals::classify {

/// In the pattern of leader and followers, threads take a lock for their turn to wait for work. If `waiter`
/// is such a follower, this is its leader: the holder, which waits in the very function where `waiter` asks
/// for the lock. The threads that wait for no lock must have been marked as idle or not.
model::Node leader_of(const model::Snapshot& top, model::Node waiter);

}  // namespace threadvitals::classify
