// What the kernel knows of a process's peers and limits. It is read only where it could explain something.
#pragma once

#include "observer/base/clock.hpp"
#include "observer/model/snapshot.hpp"

namespace threadvitals::live {

/// Adds for how long each peer that a thread waits on has been silent and, beside a thread that runs,
/// the connections that their peers have closed. A dump can take seconds, so silences count until `as_of`,
/// when the waits that they are compared with were read.
void add_peer_states(model::Snapshot& snapshot, base::Clock::time_point as_of);

/// Adds the limit that keeps it from taking new clients, if any.
void add_reached_limits(model::Snapshot& snapshot);

}  // namespace threadvitals::live
