// A thread can sleep for long behind something that moves: a lock that goes to others first, or a full pipe
// whose reader is slow.
#pragma once

#include <chrono>

#include "observer/waits/scene.hpp"

namespace threadvitals::waits {

/// A number that changes when the readers of a write that has waited for so long get on.
std::uint64_t progress_of_readers(const source::KernelView& kernel, const std::vector<int>& readers,
                                  std::chrono::duration<double> waited);

/// Locks are read after stacks. So a lock's owner may have woken and taken it since, however long it had
/// slept.
void forget_sleep_of_woken_owners(const Scene& scene);

/// Watches what the threads that have slept for `long_wait` wait for, and sets `seconds_since_progress` where
/// that moves. It takes a second at most, and no time if there are no such threads or their holders sleep
/// too.
void watch_for_progress(const Scene& scene, std::chrono::duration<double> long_wait);

}  // namespace threadvitals::waits
