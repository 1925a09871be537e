#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>

namespace threadvitals::source {

#if defined(__x86_64__)
inline constexpr bool architecture_supported = true;
#else
inline constexpr bool architecture_supported = false;
#endif

inline constexpr unsigned elf_machine = EM_X86_64;
inline constexpr std::uint64_t largest_page_bytes = 4096;

/// Leaf functions and epilogues keep saved registers in this many bytes below the stack pointer.
inline constexpr std::uint64_t red_zone_bytes = 128;

struct RegisterNames {
  enum Name { rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip, count };
  static constexpr Name pc = rip, sp = rsp, fp = rbp;
  /// How many registers libunwind keeps a rule for, and the size of its cursor.
  static constexpr int with_rules = count, cursor_words = 127;
};

inline constexpr std::size_t register_set_words = 27;
inline constexpr std::uint64_t perf_register_mask = 0xff01ff;

/// `syscall`.
inline constexpr std::uint16_t system_call_instruction = 0x050f;

}  // namespace threadvitals::source
