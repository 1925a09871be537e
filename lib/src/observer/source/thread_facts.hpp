// What the kernel tells of one thread.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace threadvitals::source {

struct ThreadInfo {
  /// At most 15 bytes, of any kind.
  std::string name;
  /// The letter in /proc: R, S, D, T, t, Z.
  char state = 'R';
  /// With the id, it tells a thread from a later one that reuses the id.
  std::uint64_t start_ticks = 0;

  bool lives() const { return state != 'Z' && state != 'X'; }
};

/// Two readings are equal only if the thread did not run between them.
struct RunCounts {
  std::uint64_t cpu_nanoseconds = 0;
  std::uint64_t runqueue_wait_nanoseconds = 0;
  /// How often it has been put on a CPU.
  std::uint64_t run_count = 0;

  bool operator==(const RunCounts&) const = default;
};

/// Where a thread is in the kernel, as in its `syscall` file.
struct SystemCall {
  /// On a CPU or waiting for one; the kernel then tells nothing else.
  bool running = false;
  /// Negative if it is blocked outside a system call, as in a page fault.
  long number = -1;
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t stack_pointer = 0;
  std::uint64_t program_counter = 0;

  bool operator==(const SystemCall&) const = default;
};

}  // namespace threadvitals::source
