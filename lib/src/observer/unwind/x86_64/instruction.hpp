#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace threadvitals::unwind {

/// As much of an x86-64 instruction as it takes to follow jumps and the stack pointer.
struct Instruction {
  /// Registers as instructions number them.
  static constexpr int rsp = 4;
  static constexpr int rbp = 5;
  static constexpr int r11 = 11;
  static constexpr int none = -1;

  int length = 0;
  /// One byte, or 0x0f00 plus the second; `none` for longer and vector opcodes.
  int opcode = none;
  /// The ModRM byte's `reg` field, or the register in the opcode of a push or a pop.
  int reg = none;
  /// The other operand, if it is a register.
  int rm = none;
  /// The other operand's base, if it is memory at a register plus `displacement` alone.
  int base = none;
  std::int64_t displacement = 0;
  /// Sign-extended. For a direct jump or call, the distance from the instruction's end.
  std::int64_t immediate = 0;

  /// What `reg` means after an opcode that stands for a group of operations.
  int operation() const { return reg & 7; }
  bool is_call() const { return opcode == 0xe8 || (opcode == 0xff && operation() == 2); }
};

inline bool moves_register(const Instruction& i, int to, int from) {
  return (i.opcode == 0x89 && i.rm == to && i.reg == from) ||
         (i.opcode == 0x8b && i.reg == to && i.rm == from);
}

inline bool has_immediate_operand(const Instruction& i, int target) {
  return (i.opcode == 0x81 || i.opcode == 0x83) && i.rm == target;
}

inline bool computes_stack_pointer(const Instruction& i) {
  const bool arithmetic = i.opcode >= 0 && i.opcode < 0x38;
  const bool writes_rm = (arithmetic && (i.opcode & 7) == 1) || i.opcode == 0x87 || i.opcode == 0x89;
  const bool writes_reg = (arithmetic && (i.opcode & 7) == 3) || i.opcode == 0x87 || i.opcode == 0x8b ||
                          i.opcode == 0x8d || i.opcode == 0x5c || (i.opcode & ~0xf) == 0x0f40;
  return (writes_rm && i.rm == Instruction::rsp) || (writes_reg && i.reg == Instruction::rsp);
}

inline bool pushes(const Instruction& i) {
  return (i.opcode & ~7) == 0x50 || i.opcode == 0x68 || i.opcode == 0x6a || i.opcode == 0x9c ||
         (i.opcode == 0xff && i.operation() == 6);
}

inline bool pops(const Instruction& i) {
  return (i.opcode & ~7) == 0x58 || i.opcode == 0x8f || i.opcode == 0x9d;
}
inline bool branches(const Instruction& i) {
  return (i.opcode & ~0xf) == 0x70 || (i.opcode & ~0xf) == 0x0f80;
}
inline bool jumps(const Instruction& i) { return i.opcode == 0xe9 || i.opcode == 0xeb; }
inline bool jumps_indirectly(const Instruction& i) { return i.opcode == 0xff && i.operation() == 4; }
inline bool is_padding(const Instruction& i) {
  return i.opcode == 0x90 || i.opcode == 0x0f1f || i.opcode == 0xcc;
}

inline bool ends_path(const Instruction& i) {
  return jumps(i) || jumps_indirectly(i) || i.opcode == 0xc3 || i.opcode == 0xc2 || i.opcode == 0x0f0b;
}

/// The instruction that `code` begins with; nothing if it is cut short or is no instruction.
std::optional<Instruction> decode_instruction(std::span<const std::byte> code);

/// The call that `code` ends with, if it can be read as ending with one.
std::optional<Instruction> call_ending(std::span<const std::byte> code);

}  // namespace threadvitals::unwind
