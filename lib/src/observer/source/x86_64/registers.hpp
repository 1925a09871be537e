// x86-64's registers, and the forms in which the kernel hands them over. On another processor the conversions
// give no registers.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <span>

#include "observer/source/thread_facts.hpp"

namespace threadvitals::source {

#if defined(__x86_64__)
inline constexpr bool architecture_supported = true;
#else
inline constexpr bool architecture_supported = false;
#endif

/// Leaf functions and epilogues keep saved registers in this many bytes below the stack pointer.
inline constexpr std::uint64_t red_zone_bytes = 128;

/// By their DWARF numbers.
struct Registers {
  enum Name { rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip, count };

  std::array<std::uint64_t, count> values{};
  std::uint32_t known = 0;

  bool has(int name) const { return ((known >> name) & 1U) != 0; }
  void set(int name, std::uint64_t value) {
    values[name] = value;
    known |= 1U << name;
  }
  std::uint64_t stack_pointer() const { return values[rsp]; }
  std::uint64_t frame_pointer() const { return values[rbp]; }
  std::uint64_t program_counter() const { return values[rip]; }
};

/// Those that the kernel reveals of a blocked thread: not rbp, nor the others that a callee keeps.
Registers registers_of(const SystemCall& call);

/// Safe in a signal handler.
Registers registers_of(const ucontext_t& context);

/// The NT_PRSTATUS register set, as ptrace and core files give it.
using RegisterSet = std::array<std::uint64_t, 27>;
Registers registers_of(const RegisterSet& set);

/// What to ask perf for in `sample_regs_user`, and what it then puts into a sample.
inline constexpr std::uint64_t perf_register_mask = 0xff01ff;
using PerfRegisters = std::array<std::uint64_t, Registers::count>;
Registers registers_of(const PerfRegisters& sampled);

}  // namespace threadvitals::source
