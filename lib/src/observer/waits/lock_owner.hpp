#pragma once

#include <sys/types.h>

#include "observer/source/live/proc/task.hpp"
#include "observer/waits/lock_wait.hpp"

namespace threadvitals::waits {

/// The thread, as the process sees it, that holds the lock that `thread` waits for in `call`, or that it
/// joins; 0 if none. It looks at no stack, so it is cheap, and only good for choosing whose stacks to take.
inline pid_t apparent_owner(pid_t thread, const proc::SystemCall& call) {
  const auto lock = read_lock_wait(thread, call, {});
  return lock ? lock->owner : 0;
}

}  // namespace threadvitals::waits
