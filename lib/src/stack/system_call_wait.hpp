#pragma once

#include "model/thread.hpp"
#include "proc/resources.hpp"
#include "proc/task.hpp"

namespace threadvitals::stack {

/// What a thread that is blocked in `call` waits for. A futex wait comes out as a condition:
/// `read_lock_wait` tells whether it is more. `thread` needs its id, kernel state and frames.
model::Wait describe_wait(const proc::SystemCall& call, const model::Thread& thread,
                          proc::Resources& resources);

model::ThreadState state_of(const model::Wait& wait);

}  // namespace threadvitals::stack
