// pthread_cond_destroy waits until the condition variable's waiters have left it. It is how a program hangs
// in `exit`, when a global object is destroyed while a thread still waits on it.

#include <sys/syscall.h>

#include "observer/waits/glibc/layout.hpp"
#include "observer/waits/glibc/locks.hpp"

namespace threadvitals::waits {

std::optional<LockWait> read_condition_destruction(const FutexWait& wait) {
  if (!wait.under("pthread_cond_destroy")) return std::nullopt;
  const std::string name = variable_at(*wait.scene, wait.word);
  LockWait lock{.kind = model::WaitKind::lock,
                .address = wait.word,
                .name = (name.empty() ? "a condition variable"
                                      : "the condition variable in " + name.substr(0, name.rfind('+'))) +
                        " (to destroy it)"};
  // The count of waiters lies just before the two words that they sleep on.
  for (const source::Sample* other : wait.scene->samples) {
    if (!other->call || other->call->number != SYS_futex) continue;
    const std::uint64_t distance = other->call->arguments[0] - wait.word;
    if (distance != 4 && distance != 8) continue;
    lock.owner = other->thread.namespace_id;
    lock.evidence = LockWait::Evidence::layout;
    break;
  }
  return lock;
}

}  // namespace threadvitals::waits
