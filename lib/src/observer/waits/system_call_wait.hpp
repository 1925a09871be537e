// What the system call alone says of a wait.
#pragma once

#include "observer/waits/scene.hpp"

namespace threadvitals::waits {

/// After a stop or a debugger's visit, the kernel resumes a timed call as `restart_syscall`. The arguments
/// are still those of the first call, and tell which it was.
source::SystemCall original_call(const source::Memory& memory, source::SystemCall call);

/// A futex wait comes out as a condition: `read_lock_wait` tells whether it is more.
model::Wait wait_in(const source::SystemCall& call, model::KernelState kernel_state);

/// Whether its time limit is over a minute long. False if it has none, or the limit is a point in time.
bool has_long_limit(const source::Memory& memory, const source::SystemCall& call);

/// Adds the descriptor, the path or the set of descriptors that the call is about.
void name_subject(const source::SystemCall& call, const Scene& scene, model::Wait& wait);

model::ThreadState state_of(const model::Wait& wait);

}  // namespace threadvitals::waits
