// What the kernel knows of a process's peers and limits. It is read only where it could explain something.
#pragma once

#include "observer/model/snapshot.hpp"

namespace threadvitals::live {

/// Adds for how long each peer that a thread waits on has been silent and, beside a thread that runs,
/// the connections that their peers have closed.
void add_peer_states(model::Snapshot& snapshot);

/// Adds the limit that keeps it from taking new clients, if any.
void add_reached_limits(model::Snapshot& snapshot);

}  // namespace threadvitals::live
