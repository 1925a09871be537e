// pthread rwlocks. glibc waits with FUTEX_WAIT_BITSET, for the value 3 while a writer holds the lock and for
// 2 while readers do. Only a writer is on record.

#include <cstddef>

#include "observer/waits/glibc/layout.hpp"
#include "observer/waits/glibc/locks.hpp"

namespace threadvitals::waits {

std::optional<LockWait> read_rwlock(const FutexWait& wait) {
  const bool named = wait.under("pthread_rwlock_");
  if (!named && (wait.operation != FUTEX_WAIT_BITSET || (wait.value != 2 && wait.value != 3)))
    return std::nullopt;

  // The lock is aligned to 8 bytes, so the word's address tells which of its two futexes this is. A reader
  // that gives way to a waiting writer sleeps on the count of readers, with which the lock begins.
  constexpr unsigned write_phase = 1, write_locked = 2, readers_waiting = 4;
  std::uint64_t address = wait.word;
  if ((wait.value & readers_waiting) == 0) {
    address -= wait.word % 8 == 0 ? offsetof(glibc::Rwlock, write_phase_futex)
                                  : offsetof(glibc::Rwlock, writers_futex);
  }
  const auto lock = wait.memory.read_value<glibc::Rwlock>(address).value_or(glibc::Rwlock{});
  const bool plausible = lock.zero == 0 && lock.write_phase_futex <= 3 && lock.writers_futex <= 3 &&
                         lock.flags <= 2 && (lock.readers & write_locked) != 0;
  if (!named && (!plausible || wait.under("pthread_cond_"))) return std::nullopt;

  const bool written = plausible && (lock.readers & write_phase) != 0 && is_thread_id(lock.writer);
  return LockWait{.kind = model::WaitKind::rwlock,
                  .address = address,
                  .owner = written ? lock.writer : 0,
                  .evidence = evidence_for(wait, "pthread_rwlock_")};
}

}  // namespace threadvitals::waits
