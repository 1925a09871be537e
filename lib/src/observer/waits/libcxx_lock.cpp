// libc++ builds its other locks and its futures from a mutex and condition variables, so only the function
// that waits tells them from a program's own conditions.

#include <pthread.h>

#include <algorithm>

#include "observer/waits/futex_wait.hpp"

namespace threadvitals::waits {
namespace {

constexpr std::uint64_t mutex_bytes = sizeof(pthread_mutex_t), condition_size = sizeof(pthread_cond_t);

/// Each lock begins with its mutex, whose address the wait has saved. The futex word lies near the end of one
/// of the `conditions` that follow. 0 if it is not found, as with musl, which waits on a word of the
/// thread's.
std::uint64_t lock_around(const FutexWait& wait, const model::Frame& waiting, std::uint64_t conditions) {
  const std::vector<std::uint64_t> saved = words_up_to(wait, waiting);
  if (wait.word - wait.stack_pointer < saved.size() * 8) return 0;
  for (std::uint64_t before = conditions; before > 0; --before) {
    for (const std::uint64_t from_end : {8, 16}) {
      const std::uint64_t address = wait.word / 8 * 8 + from_end - before * condition_size - mutex_bytes;
      if (std::ranges::count(saved, address) > 0) return address;
    }
  }
  return 0;
}

}  // namespace

std::optional<LockWait> read_libcxx_lock(const FutexWait& wait) {
  using model::WaitKind;
  const auto lock_in = [&](const model::Frame& waiting, WaitKind kind, std::uint64_t conditions,
                           const char* name) {
    const std::uint64_t address = lock_around(wait, waiting, conditions);
    return LockWait{
        .kind = kind, .address = address != 0 ? address : wait.word, .name = address != 0 ? "" : name};
  };
  if (wait.libcxx_frame("__assoc_") != nullptr) return LockWait{WaitKind::future, wait.word};
  for (const char* function : {"__shared_mutex_base::lock", "shared_timed_mutex::lock"}) {
    if (const model::Frame* frame = wait.libcxx_frame(function))
      return lock_in(*frame, WaitKind::rwlock, 2, "a std::shared_mutex");
  }
  if (const model::Frame* frame = wait.libcxx_frame("timed_mutex::lock"))
    return lock_in(*frame, WaitKind::lock, 1, "a std::timed_mutex");
  const model::Frame* frame = wait.libcxx_frame("recursive_timed_mutex::lock");
  if (frame == nullptr) return std::nullopt;
  LockWait lock = lock_in(*frame, WaitKind::lock, 1, "a std::recursive_timed_mutex");
  // Its count comes next, and then its owner.
  const auto owner = wait.memory.read_value<std::uint64_t>(lock.address + mutex_bytes + condition_size + 8);
  if (owner && lock.name.empty()) lock.owner = wait.scene->runtime.library->thread_id_of(wait.memory, *owner);
  lock.evidence = LockWait::Evidence::layout;
  return lock;
}

}  // namespace threadvitals::waits
