// A priority-inheriting mutex that would close a cycle. The kernel answers EDEADLK, and glibc then parks the
// thread for ever on a dummy futex in its own frame. The mutex's address is left only among the saved
// registers.

#include <algorithm>
#include <vector>

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/glibc_layout.hpp"

namespace threadvitals::waits {
namespace {

/// 0 unless a priority-inheriting mutex that is held lies at `address`.
pid_t inheriting_mutex_owner(const source::Memory& memory, std::uint64_t address) {
  const auto mutex = address % 8 == 0 ? memory.read_value<glibc::Mutex>(address) : std::nullopt;
  const bool held =
      mutex && (mutex->kind & ~0x3ff) == 0 && (mutex->kind & glibc::Mutex::inherits_priority) != 0 &&
      glibc::is_thread_id(mutex->owner) && static_cast<int>(mutex->lock & FUTEX_TID_MASK) == mutex->owner;
  return held ? mutex->owner : 0;
}

}  // namespace

std::optional<LockWait> read_refused_mutex(const FutexWait& wait) {
  if (wait.operation != FUTEX_WAIT_BITSET || wait.value != 0 || wait.library_frames >= wait.frames.size()) {
    return std::nullopt;
  }
  const std::uint64_t begin = wait.frames.front().stack_pointer;
  const std::uint64_t end = wait.frames[wait.library_frames].stack_pointer;
  if (wait.word < begin || wait.word >= end || end - begin > 1024) return std::nullopt;
  if (!wait.library_is_separate && !wait.under("pthread_mutex_")) return std::nullopt;

  std::vector<std::uint64_t> words((end - begin) / 8);
  wait.memory.read(begin, std::as_writable_bytes(std::span(words)));
  std::optional<LockWait> found;
  for (const std::uint64_t address : words) {
    const pid_t owner = inheriting_mutex_owner(wait.memory, address);
    if (owner == 0) continue;
    // A mutex that it holds itself may lie there too. That is the one that it wants only if there is no
    // other.
    const bool is_own = owner == wait.sample->thread.namespace_id;
    if (is_own && found) continue;
    found = LockWait{.address = address, .owner = owner, .evidence = LockWait::Evidence::layout};
    if (!is_own) break;
  }
  if (found || !wait.under("pthread_mutex_")) return found;
  return LockWait{.address = wait.word, .name = "a priority-inheriting mutex"};
}

}  // namespace threadvitals::waits
