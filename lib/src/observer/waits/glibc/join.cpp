// pthread_join waits, on a shared futex, for the kernel to clear a word in the other thread's control block.
// Up to glibc 2.42 that word is the thread's id. From 2.43 it is the thread's state, further on in the block.

#include "observer/waits/glibc/layout.hpp"
#include "observer/waits/glibc/locks.hpp"

namespace threadvitals::waits {
namespace {

/// In a container, thread ids are as small as the values of other futexes, so the id alone proves nothing.
pid_t joined_by_id(const FutexWait& wait) {
  const pid_t id = glibc::thread_id_of(wait.memory, wait.word - glibc::thread_id_offset);
  return id == static_cast<pid_t>(wait.value) ? id : 0;
}

/// The state's offset is no part of glibc's ABI, so this looks for the start of the block.
pid_t joined_by_state(const FutexWait& wait) {
  constexpr std::uint32_t exiting = 1, joinable = 2;
  if (wait.operation != FUTEX_WAIT_BITSET || (wait.value != joinable && wait.value != exiting)) return 0;
  // Locks that processes share wait for these values too.
  for (const char* other : {"pthread_mutex_", "pthread_rwlock_", "pthread_cond_"}) {
    if (wait.under(other)) return 0;
  }
  // A block is longer than this, so the word is within the one that is found.
  constexpr std::uint64_t alignment = 32, farthest = glibc::thread_id_offset + 0x500;
  for (std::uint64_t offset = wait.word % alignment; offset < farthest; offset += alignment) {
    if (offset <= glibc::thread_id_offset) continue;
    if (const pid_t id = glibc::thread_id_of(wait.memory, wait.word - offset)) return id;
  }
  return 0;
}

}  // namespace

std::optional<LockWait> read_join(const FutexWait& wait) {
  if (!wait.shared || wait.operation == FUTEX_LOCK_PI || !is_thread_id(wait.value)) return std::nullopt;
  // The thread has just ended.
  if (wait.memory.read_value<std::uint32_t>(wait.word).value_or(0) == 0) return std::nullopt;
  LockWait join{.kind = model::WaitKind::join, .address = wait.word, .evidence = LockWait::Evidence::call};
  join.owner = joined_by_id(wait);
  if (join.owner == 0) join.owner = joined_by_state(wait);
  if (join.owner != 0) return join;
  if (!wait.under("pthread_clockjoin") && !wait.under("pthread_timedjoin") && !wait.under("pthread_join"))
    return std::nullopt;
  join.note = "Cannot tell which thread a join waits for: its control block was not recognised.";
  return join;
}

}  // namespace threadvitals::waits
