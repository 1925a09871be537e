#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>

#include "observer/model/thread.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::waits {

/// A futex wait that is one of glibc's locks, or a join.
struct LockWait {
  enum class Evidence {
    none,    ///< It only looks like one.
    layout,  ///< The code has no names, but the memory is laid out as this kind of lock is.
    call     ///< The stack shows the lock call, or the wait is unmistakable.
  };

  model::WaitKind kind = model::WaitKind::mutex;
  /// Of the pthread object; for a join, of the futex word.
  std::uint64_t address = 0;
  /// In the process's own PID namespace; 0 if none is recorded.
  pid_t owner = 0;
  Evidence evidence = Evidence::none;

  bool operator==(const LockWait&) const = default;
};

/// Reads the lock that `thread` waits for in `call`. Nothing for condition variables, semaphores and
/// other futexes. With no `frames`, goes by the call and the memory alone.
std::optional<LockWait> read_lock_wait(pid_t thread, const proc::SystemCall& call,
                                       std::span<const model::Frame> frames);

}  // namespace threadvitals::waits
