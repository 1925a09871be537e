// glibc's control block of a thread, whose address is the thread's `pthread_t`.
#pragma once

#include <cstdint>

#include "observer/source/memory.hpp"

namespace threadvitals::waits::glibc {

inline constexpr std::uint64_t thread_id_offset = 0x2d0;

/// A block begins with its own address.
inline bool is_thread(const source::Memory& memory, std::uint64_t handle) {
  return handle != 0 && memory.read_value<std::uint64_t>(handle) == handle;
}

/// The `pthread_t` of the thread that has this thread pointer.
inline std::uint64_t handle_at(const source::Memory& /*memory*/, std::uint64_t thread_pointer) {
  return thread_pointer;
}

}  // namespace threadvitals::waits::glibc
