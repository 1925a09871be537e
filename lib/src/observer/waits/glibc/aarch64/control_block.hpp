// glibc's control block of a thread, whose address is the thread's `pthread_t`.
#pragma once

#include <cstdint>

#include "observer/source/memory.hpp"

namespace threadvitals::waits::glibc {

inline constexpr std::uint64_t thread_id_offset = 0xd0;

/// A block has room for the values of the first thread-specific keys, and after that a pointer to that room.
inline bool is_thread(const source::Memory& memory, std::uint64_t handle) {
  constexpr std::uint64_t room = 0x110, pointer = 0x310;
  return handle != 0 && memory.read_value<std::uint64_t>(handle + pointer) == handle + room;
}

/// The `pthread_t` of the thread that has this thread pointer; 0 if there is none. The block ends at the
/// pointer, and its size differs between versions.
inline std::uint64_t handle_at(const source::Memory& memory, std::uint64_t thread_pointer) {
  for (std::uint64_t size = 0x400; size <= 0x1000; size += 16) {
    if (is_thread(memory, thread_pointer - size)) return thread_pointer - size;
  }
  return 0;
}

}  // namespace threadvitals::waits::glibc
