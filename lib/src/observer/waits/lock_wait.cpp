#include "observer/waits/lock_wait.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <string_view>

#include "observer/source/live/proc/memory.hpp"

// The layouts of glibc's locks are in its public headers and part of its ABI. The futex calls are not:
//
//   wait                        operation           value
//   mutex                       WAIT                2
//   timed mutex                 WAIT_BITSET         2
//   robust mutex                either              the owner, with FUTEX_WAITERS
//   priority-inheriting mutex   LOCK_PI, LOCK_PI2
//   rwlock held by a writer     WAIT_BITSET         3
//   rwlock held by readers      WAIT_BITSET         2
//   join                        either, shared      the thread's id

namespace threadvitals::waits {
namespace {

using Evidence = LockWait::Evidence;

/// PID_MAX_LIMIT.
constexpr pid_t max_thread_id = 1 << 22;
constexpr int futex_lock_pi2 = 13;

struct FutexWait {
  pid_t thread = 0;
  std::uint64_t word = 0;
  int operation = 0;
  bool shared = false;
  std::uint32_t value = 0;
  std::span<const model::Frame> frames;

  bool inherits_priority() const { return operation == FUTEX_LOCK_PI || operation == futex_lock_pi2; }

  /// Whether one of the C library's few frames has this in its name.
  bool under(std::string_view name) const {
    int real_frames = 0;
    for (const model::Frame& frame : frames) {
      if (frame.module != frames.front().module) break;
      if (frame.function.find(name) != std::string::npos) return true;
      if (!frame.inlined && ++real_frames == 3) break;
    }
    return false;
  }

  Evidence evidence_for(std::string_view call) const {
    if (under(call)) return Evidence::call;
    return !frames.empty() && frames.front().function.empty() ? Evidence::layout : Evidence::none;
  }
};

bool is_thread_id(std::int64_t id) { return id > 0 && id <= max_thread_id; }

std::optional<LockWait> read_mutex(const FutexWait& wait) {
  const bool holds_owner = wait.inherits_priority() || (wait.value & FUTEX_WAITERS) != 0;
  if (!holds_owner && wait.value != 2) return std::nullopt;

  // The low bits are the type and the protocol; above them, one for sharing and two for elision.
  constexpr int known_kinds = 0x3ff;
  const auto memory = proc::read_value<pthread_mutex_t>(wait.thread, wait.word);
  const auto mutex = memory.value_or(pthread_mutex_t{}).__data;
  const bool in_word = (mutex.__lock & FUTEX_TID_MASK) == mutex.__owner;
  const bool unlisted = mutex.__list.__prev == nullptr && mutex.__list.__next == nullptr;
  const bool held = is_thread_id(mutex.__owner) && is_thread_id(mutex.__nusers) &&
                    (mutex.__kind & ~known_kinds) == 0 &&
                    (holds_owner ? in_word : mutex.__lock == 2 && unlisted);
  if (held) {
    return LockWait{
        .address = wait.word, .owner = mutex.__owner, .evidence = wait.evidence_for("pthread_mutex_")};
  }
  // Between two owners, or one of glibc's inner locks, as in malloc and stdio, which record none.
  const bool plain = wait.operation == FUTEX_WAIT && wait.value == 2 && !wait.under("syscall");
  if (plain || wait.inherits_priority() || wait.under("pthread_mutex_"))
    return LockWait{.address = wait.word};
  return std::nullopt;
}

std::optional<LockWait> read_rwlock(const FutexWait& wait) {
  using Layout = decltype(pthread_rwlock_t::__data);
  const bool named = wait.under("pthread_rwlock_");
  if (wait.operation != FUTEX_WAIT_BITSET || (wait.value != 2 && wait.value != 3)) {
    return named ? std::optional(LockWait{.kind = model::WaitKind::rwlock, .address = wait.word})
                 : std::nullopt;
  }
  // The lock is aligned to 8 bytes, so the word's address tells which of its two futexes this is.
  const std::uint64_t address = wait.word - (wait.word % 8 == 0 ? offsetof(Layout, __wrphase_futex)
                                                                : offsetof(Layout, __writers_futex));
  const auto lock =
      proc::read_value<pthread_rwlock_t>(wait.thread, address).value_or(pthread_rwlock_t{}).__data;
  constexpr unsigned write_phase = 1, write_locked = 2;
  const bool plausible = lock.__pad3 == 0 && lock.__pad4 == 0 && lock.__wrphase_futex <= 3 &&
                         lock.__writers_futex <= 3 && lock.__flags <= 2 &&
                         (lock.__readers & write_locked) != 0;
  if (!named && (!plausible || wait.under("pthread_cond_"))) return std::nullopt;
  const bool written = plausible && (lock.__readers & write_phase) != 0 && is_thread_id(lock.__cur_writer);
  return LockWait{.kind = model::WaitKind::rwlock,
                  .address = address,
                  .owner = written ? lock.__cur_writer : 0,
                  .evidence = wait.evidence_for("pthread_rwlock_")};
}

std::optional<LockWait> read_join(const FutexWait& wait) {
  if (!wait.shared || wait.inherits_priority() || !is_thread_id(wait.value)) return std::nullopt;
  if (proc::read_value<std::uint32_t>(wait.thread, wait.word) != wait.value) return std::nullopt;
#if defined(__x86_64__)
  // In a container, thread ids are as small as the values of other futexes. The word must lie in a thread's
  // control block, which begins with its own address.
  constexpr std::uint64_t id_offset = 0x2d0;
  const std::uint64_t block = wait.word - id_offset;
  const bool in_thread = proc::read_value<std::uint64_t>(wait.thread, block) == block;
#else
  const bool in_thread = false;
#endif
  if (!in_thread && !wait.under("pthread_clockjoin") && !wait.under("pthread_join")) return std::nullopt;
  return LockWait{.kind = model::WaitKind::join,
                  .address = wait.word,
                  .owner = static_cast<pid_t>(wait.value),
                  .evidence = Evidence::call};
}

}  // namespace

std::optional<LockWait> read_lock_wait(pid_t thread, const proc::SystemCall& call,
                                       std::span<const model::Frame> frames) {
  if (call.number != SYS_futex) return std::nullopt;
  const auto flags = static_cast<int>(call.arguments[1]);
  const FutexWait wait{.thread = thread,
                       .word = call.arguments[0],
                       .operation = flags & FUTEX_CMD_MASK,
                       .shared = (flags & FUTEX_PRIVATE_FLAG) == 0,
                       .value = static_cast<std::uint32_t>(call.arguments[2]),
                       .frames = frames};
  if (wait.operation != FUTEX_WAIT && wait.operation != FUTEX_WAIT_BITSET && !wait.inherits_priority()) {
    return std::nullopt;
  }
  if (const auto join = read_join(wait)) return join;
  if (const auto rwlock = read_rwlock(wait)) return rwlock;
  return read_mutex(wait);
}

}  // namespace threadvitals::waits
