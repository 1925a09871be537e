#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>

namespace threadvitals::source {

inline constexpr bool architecture_supported = true;

inline constexpr unsigned elf_machine = EM_AARCH64;
inline constexpr std::uint64_t largest_page_bytes = 65536;

/// Nothing is kept below the stack pointer.
inline constexpr std::uint64_t red_zone_bytes = 0;

/// The kernel has them in this order too: in a signal's context, in a register set and in perf's samples.
struct RegisterNames {
  enum Name { x0 = 0, x8 = 8, fp = 29, lr = 30, sp = 31, pc = 32, count = 33 };
  /// How many registers libunwind keeps a rule for, and the size of its largest cursor in any version.
  static constexpr int with_rules = 97, cursor_words = 512;
};

inline constexpr std::size_t register_set_words = 34;
inline constexpr std::uint64_t perf_register_mask = (std::uint64_t{1} << RegisterNames::count) - 1;

/// `svc #0`.
inline constexpr std::uint32_t system_call_instruction = 0xd4000001;

}  // namespace threadvitals::source
