#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

namespace threadvitals::unwind::aarch64 {

/// As much of an instruction as it takes to follow branches, the stack pointer and constants.
struct Instruction {
  static constexpr std::uint64_t size = 4;
  /// Registers as instructions number them. Some instructions take the last for a constant zero.
  static constexpr unsigned fp = 29, sp = 31;

  std::uint32_t bits = 0;

  bool matches(std::uint32_t mask, std::uint32_t value) const { return (bits & mask) == value; }
  unsigned field(int lowest, int width) const { return bits >> lowest & ((1U << width) - 1); }
  std::int64_t signed_field(int lowest, int width) const {
    return static_cast<std::int64_t>(std::uint64_t{bits} << (64 - lowest - width)) >> (64 - width);
  }
  unsigned destination() const { return field(0, 5); }
  unsigned operand() const { return field(5, 5); }

  /// `bl`.
  bool calls_directly() const { return matches(0xfc000000, 0x94000000); }
  /// `blr`, also with authentication.
  bool calls_indirectly() const { return matches(0xfefff000, 0xd63f0000); }
  bool is_call() const { return calls_directly() || calls_indirectly(); }
  /// `br`, also with authentication.
  bool jumps_indirectly() const { return matches(0xfefff000, 0xd61f0000); }
  /// `nop`, `bti`, and those that sign and check a return address.
  bool is_hint() const { return matches(0xfffff01f, 0xd503201f); }

  /// From this instruction to where a direct call, jump or conditional branch goes.
  std::optional<std::int64_t> branch_distance() const {
    if (matches(0x7c000000, 0x14000000)) return signed_field(0, 26) * 4;
    if (matches(0xff000000, 0x54000000) || matches(0x7e000000, 0x34000000)) return signed_field(5, 19) * 4;
    if (matches(0x7e000000, 0x36000000)) return signed_field(5, 14) * 4;
    return std::nullopt;
  }

  /// What a 64-bit `add` or `sub` of a constant adds. A `mov` to or from sp is one of these.
  std::optional<std::int64_t> addend() const {
    if (!matches(0xbf800000, 0x91000000)) return std::nullopt;
    const std::int64_t amount = std::int64_t{field(10, 12)} << (field(22, 1) * 12);
    return field(30, 1) != 0 ? -amount : amount;
  }

  /// The page that an `adrp` at `address` computes.
  std::optional<std::uint64_t> page_from(std::uint64_t address) const {
    if (!matches(0x9f000000, 0x90000000)) return std::nullopt;
    return (address & ~std::uint64_t{0xfff}) + (signed_field(5, 19) * 4 + field(29, 2)) * 4096;
  }
};

/// What an instruction adds to sp; also a load or store that writes its address back.
inline std::int64_t stack_change(Instruction i) {
  if (i.operand() != Instruction::sp) return 0;
  if (i.destination() == Instruction::sp && i.addend()) return i.addend().value_or(0);
  const bool pair = i.matches(0x3a800000, 0x28800000), single = i.matches(0x3b200400, 0x38000400);
  if (pair) return i.signed_field(15, 7) * (4 << (i.field(26, 1) != 0 ? i.field(30, 2) : i.field(31, 1)));
  return single ? i.signed_field(12, 9) : 0;
}

/// As for `alloca`, alignment or scalable vectors, and in the loop that probes a large frame.
inline bool moves_stack_at_run_time(Instruction i) {
  const bool compares = i.matches(0xffe0001f, 0xeb20001f) && i.operand() == Instruction::sp;
  const bool from_register =
      i.matches(0xbfe00000, 0x8b200000) || (i.addend() && i.operand() != Instruction::sp);
  const bool masks = i.matches(0xff800000, 0x92000000), by_vectors = i.matches(0xffa0f800, 0x04205000);
  return compares || (i.destination() == Instruction::sp && (from_register || masks || by_vectors));
}

inline std::vector<Instruction> instructions_in(std::span<const std::byte> code) {
  std::vector<Instruction> instructions(code.size() / Instruction::size);
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    std::memcpy(&instructions[i].bits, &code[i * Instruction::size], Instruction::size);
  }
  return instructions;
}

}  // namespace threadvitals::unwind::aarch64
