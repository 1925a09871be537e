#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "observer/source/live/proc/maps.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::source {

#if defined(__x86_64__)
inline constexpr bool architecture_supported = true;
#else
inline constexpr bool architecture_supported = false;
#endif

/// The most that is copied of one stack, from its innermost end.
inline constexpr std::size_t max_stack_bytes = std::size_t{256} * 1024;

/// Most stacks are smaller. This much room is written to before a thread is paused, so that the thread does
/// not also wait for page faults.
inline constexpr std::size_t usual_stack_bytes = std::size_t{16} * 1024;

/// x86-64's registers, by their DWARF numbers.
struct Registers {
  enum Name { rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip, count };

  std::array<std::uint64_t, count> values{};
  std::uint32_t known = 0;

  bool has(int name) const { return ((known >> name) & 1U) != 0; }
  void set(int name, std::uint64_t value) {
    values[name] = value;
    known |= 1U << name;
  }
};

/// Those that the kernel reveals of a blocked thread: not rbp, nor the others that a callee keeps.
Registers registers_of(const proc::SystemCall& call);
/// Safe in a signal handler.
Registers registers_of(const ucontext_t& context);

/// A thread's registers, and the bytes of its stack at the same moment.
struct StackCopy {
  Registers registers;
  std::uint64_t start = 0;
  std::vector<std::byte> bytes;
};

struct Extent {
  std::uint64_t start = 0;
  std::size_t size = 0;
};

/// What is worth copying of the stack at `stack_pointer`. Safe in a signal handler.
Extent stack_extent(std::span<const proc::Mapping> mappings, std::uint64_t stack_pointer);

/// The caller must know, or check afterwards, that the thread stood still. The copy takes over `room`.
StackCopy copy_stack(pid_t thread, const Registers& registers, std::span<const proc::Mapping> mappings,
                     std::vector<std::byte> room = {});

StackCopy copy_own_stack(std::span<const proc::Mapping> mappings);

}  // namespace threadvitals::source
