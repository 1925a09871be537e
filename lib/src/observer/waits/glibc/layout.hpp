// glibc's structures. They are its ABI, and do not depend on the headers
// that the observer was built with. Each reader checks that the bytes are plausible before it believes them.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>

#include "observer/source/memory.hpp"
#include "observer/waits/c_library.hpp"

#if defined(__aarch64__)
#include "observer/waits/glibc/aarch64/control_block.hpp"
#else
#include "observer/waits/glibc/x86_64/control_block.hpp"
#endif

namespace threadvitals::waits::glibc {

/// `pthread_mutex_t`, less the padding that it has on aarch64.
struct Mutex {
  std::uint32_t lock;
  std::uint32_t count;
  std::int32_t owner;
  std::uint32_t users;
  std::int32_t kind;
  std::int32_t spins;
  /// Links in its owner's list of robust mutexes.
  std::array<std::uint64_t, 2> list;

  static constexpr int inherits_priority = 0x20;
};

/// `pthread_rwlock_t`.
struct Rwlock {
  std::uint32_t readers;
  std::uint32_t writers;
  std::uint32_t write_phase_futex;
  std::uint32_t writers_futex;
  std::uint64_t zero;
  std::int32_t writer;
  std::array<std::uint32_t, 5> unused;
  std::uint32_t flags;
};

/// The lock of a `FILE`.
struct StreamLock {
  std::uint32_t lock;
  std::int32_t count;
  /// A `pthread_t`.
  std::uint64_t owner;
};

/// Offsets in a `FILE`, and its size with the table of functions that follows it.
inline constexpr std::uint64_t stream_descriptor_offset = 0x70;
inline constexpr std::uint64_t stream_lock_offset = 0x88;
inline constexpr std::uint64_t stream_bytes = 0xe0;

inline constexpr std::uint64_t condition_bytes = 48;

/// The id of the thread with this `pthread_t`, as its process sees it; 0 if there is none.
inline pid_t thread_id_of(const source::Memory& memory, std::uint64_t handle) {
  if (!is_thread(memory, handle)) return 0;
  const pid_t id = memory.read_value<pid_t>(handle + thread_id_offset).value_or(0);
  return is_thread_id(id) ? id : 0;
}

}  // namespace threadvitals::waits::glibc
