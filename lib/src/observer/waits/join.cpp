// pthread_join waits, on a shared futex, for the kernel to clear the id in the other thread's control block.

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/glibc_layout.hpp"

namespace threadvitals::waits {

std::optional<LockWait> read_join(const FutexWait& wait) {
  if (!wait.shared || wait.operation == FUTEX_LOCK_PI || !glibc::is_thread_id(wait.value))
    return std::nullopt;
  if (wait.memory.read_value<std::uint32_t>(wait.word) != wait.value) return std::nullopt;
  // In a container, thread ids are as small as the values of other futexes, so the id alone proves nothing.
  if (!glibc::is_thread(wait.memory, wait.word - glibc::thread_id_offset) &&
      !wait.under("pthread_clockjoin") && !wait.under("pthread_join")) {
    return std::nullopt;
  }
  return LockWait{.kind = model::WaitKind::join,
                  .address = wait.word,
                  .owner = static_cast<pid_t>(wait.value),
                  .evidence = LockWait::Evidence::call};
}

}  // namespace threadvitals::waits
