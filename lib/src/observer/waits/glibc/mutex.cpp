// pthread mutexes. glibc waits for them like this:
//
//   mutex                       FUTEX_WAIT          for the value 2
//   timed mutex                 FUTEX_WAIT_BITSET   for the value 2
//   robust mutex                either              for the owner's id, with FUTEX_WAITERS
//   priority-inheriting mutex   FUTEX_LOCK_PI

#include "observer/waits/glibc/layout.hpp"
#include "observer/waits/glibc/locks.hpp"

namespace threadvitals::waits {

std::optional<LockWait> read_mutex(const FutexWait& wait) {
  const bool inherits = wait.operation == FUTEX_LOCK_PI;
  const bool word_holds_owner = inherits || (wait.value & FUTEX_WAITERS) != 0;
  if (!word_holds_owner && wait.value != 2) return std::nullopt;

  // The low bits are the type and the protocol; above them, one for sharing and two for elision.
  constexpr int known_kinds = 0x3ff;
  const auto mutex = wait.memory.read_value<glibc::Mutex>(wait.word).value_or(glibc::Mutex{});
  const bool locked = word_holds_owner ? static_cast<int>(mutex.lock & FUTEX_TID_MASK) == mutex.owner
                                       : mutex.lock == 2 && mutex.list[0] == 0 && mutex.list[1] == 0;
  if (locked && is_thread_id(mutex.owner) && is_thread_id(mutex.users) && (mutex.kind & ~known_kinds) == 0) {
    LockWait lock{
        .address = wait.word, .owner = mutex.owner, .evidence = evidence_for(wait, "pthread_mutex_")};
    const unwind::Module* home = wait.scene != nullptr ? wait.scene->modules.module_at(wait.word) : nullptr;
    if (home != nullptr && home->header.path.find("/ld-") != std::string::npos)
      lock.name = "the loader's lock";
    return lock;
  }
  // It is between two owners.
  if (inherits || wait.under("pthread_mutex_")) return LockWait{.address = wait.word};
  return std::nullopt;
}

}  // namespace threadvitals::waits
