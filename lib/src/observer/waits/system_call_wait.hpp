#pragma once

#include "observer/model/thread.hpp"
#include "observer/source/live/proc/resources.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::waits {

/// What a thread that is blocked in `call` waits for. A futex wait comes out as a condition:
/// `read_lock_wait` tells whether it is more. `thread` needs its id, kernel state and frames.
model::Wait describe_wait(const proc::SystemCall& call, const model::Thread& thread,
                          proc::Resources& resources);

model::ThreadState state_of(const model::Wait& wait);

}  // namespace threadvitals::waits
