// musl's locks, from 1.2.1 on. It waits with FUTEX_WAIT, for these values:
//
//   mutex        the top bit, and EBUSY. One that is recursive, robust or checks errors has its owner's id
//   rwlock       the top bit, and the count of readers or all ones
//   inner lock   the top bit, and a count of the threads at it
//   stream       the second bit, and the owner's id
//   join         the other thread's state, in its control block
//   condition    2, in a record on the waiter's own stack

#include <array>
#include <cerrno>

#include "observer/waits/futex_wait.hpp"

namespace threadvitals::waits {
namespace {

/// In a thread's control block, which begins with its own address. Its state is two words further on.
#if defined(__aarch64__)
constexpr std::uint64_t musl_id_offset = 32;
#else
constexpr std::uint64_t musl_id_offset = 48;
#endif

pid_t musl_thread_id_of(const source::Memory& memory, std::uint64_t handle) {
  if (memory.read_value<std::uint64_t>(handle) != handle) return 0;
  const pid_t id = memory.read_value<pid_t>(handle + musl_id_offset).value_or(0);
  return is_thread_id(id) ? id : 0;
}

std::optional<LockWait> read_musl_mutex(const FutexWait& wait) {
  struct Mutex {
    std::uint32_t type, lock, waiters, zero, unused, count;
    /// Links in its owner's list of mutexes, unless it is an ordinary one.
    std::uint64_t previous, next;
  };
  constexpr std::uint32_t kind_bits = 15, shared = 128;
  const std::uint64_t address = wait.word - offsetof(Mutex, lock);
  const auto mutex = address % 8 == 0 ? wait.memory.read_value<Mutex>(address) : std::nullopt;
  if (!mutex || (mutex->type & ~(kind_bits | shared)) != 0 || mutex->zero != 0) return std::nullopt;
  const bool is_ordinary = (mutex->type & kind_bits) == 0;
  if (is_ordinary && wait.value != (FUTEX_WAITERS | EBUSY)) return std::nullopt;
  const auto owner = static_cast<pid_t>(mutex->lock & FUTEX_TID_MASK);
  if (is_ordinary || mutex->previous == 0 || !is_thread_id(owner)) return LockWait{.address = address};
  return LockWait{.address = address, .owner = owner, .evidence = LockWait::Evidence::call};
}

std::optional<LockWait> read_musl_stream_lock(const FutexWait& wait) {
  constexpr std::uint64_t zero_offset = 48, descriptor_offset = 120, lock_offset = 140;
  const std::uint64_t stream = wait.word - lock_offset;
  const pid_t owner = wait.memory.read_value<pid_t>(wait.word).value_or(0) & FUTEX_TID_MASK;
  if (stream % 8 != 0 || !is_thread_id(owner) ||
      wait.memory.read_value<std::uint64_t>(stream + zero_offset) != 0)
    return std::nullopt;
  const int descriptor = wait.memory.read_value<int>(stream + descriptor_offset).value_or(-1);
  constexpr std::array names{"the lock of stdin", "the lock of stdout", "the lock of stderr"};
  return LockWait{
      .kind = model::WaitKind::lock,
      .address = wait.word,
      .owner = owner,
      .evidence = LockWait::Evidence::layout,
      .name = descriptor >= 0 && descriptor < 3 ? names.at(descriptor) : stream_name(wait, descriptor)};
}

std::optional<LockWait> read_musl_lock(const FutexWait& wait) {
  using model::WaitKind;
  if (wait.operation == FUTEX_LOCK_PI) return read_musl_mutex(wait);
  if (wait.operation != FUTEX_WAIT) return std::nullopt;
  if (wait.value == 1 || wait.value == 2) {
    if (const pid_t id = musl_thread_id_of(wait.memory, wait.word - 8 - musl_id_offset))
      return LockWait{WaitKind::join, wait.word, id, LockWait::Evidence::call};
    constexpr std::uint64_t frames_of_a_wait = 512;
    if (wait.word - wait.stack_pointer < frames_of_a_wait) return LockWait{WaitKind::condition, wait.word};
  }
  // As glibc does, it parks a thread on a dummy futex in its own frame if a mutex would close a cycle.
  if (wait.value == 0 && wait.library_frames < wait.frames.size() && wait.word >= wait.stack_pointer &&
      wait.word < wait.frames[wait.library_frames].stack_pointer)
    return LockWait{.address = wait.word, .name = "a priority-inheriting mutex"};

  const std::uint32_t rest = wait.value & FUTEX_TID_MASK;
  const bool is_written = wait.value == ~std::uint32_t{0};
  if (!is_written && (wait.value == rest || !is_thread_id(rest))) return std::nullopt;
  if ((wait.value & FUTEX_WAITERS) == 0) return read_musl_stream_lock(wait);
  if (auto mutex = is_written ? std::nullopt : read_musl_mutex(wait)) return mutex;
  // After its count of waiters an rwlock says whether it is shared, and a semaphore whether it is private.
  const auto words = wait.memory.read_value<std::array<std::uint32_t, 3>>(wait.word);
  if (words && wait.word % 8 == 0 && is_thread_id((*words)[1]) && (*words)[2] == (wait.shared ? 128U : 0U))
    return LockWait{WaitKind::rwlock, wait.word};
  if (is_written) return std::nullopt;
  return LockWait{WaitKind::lock, wait.word};
}

bool may_be_musl_once(const FutexWait& wait) { return wait.value == 3; }

}  // namespace

const CLibrary musl_library{read_musl_lock, may_be_musl_once, musl_thread_id_of, false};

}  // namespace threadvitals::waits
