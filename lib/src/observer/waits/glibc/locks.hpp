// glibc's locks. Each function is in the file of its name, and returns nothing for a wait of another kind.
#pragma once

#include "observer/waits/futex_wait.hpp"

namespace threadvitals::waits {

// These need only the call and the memory.
std::optional<LockWait> read_join(const FutexWait& wait);
std::optional<LockWait> read_rwlock(const FutexWait& wait);
std::optional<LockWait> read_mutex(const FutexWait& wait);
std::optional<LockWait> read_stream_lock(const FutexWait& wait);
std::optional<LockWait> read_library_lock(const FutexWait& wait);

// These need the scene and the stacks.
std::optional<LockWait> read_refused_mutex(const FutexWait& wait);
std::optional<LockWait> read_condition_destruction(const FutexWait& wait);

}  // namespace threadvitals::waits
