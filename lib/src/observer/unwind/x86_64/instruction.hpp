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

/// The instruction that `code` begins with; nothing if it is cut short or is no instruction.
std::optional<Instruction> decode_instruction(std::span<const std::byte> code);

/// The call that `code` ends with, if it can be read as ending with one.
std::optional<Instruction> call_ending(std::span<const std::byte> code);

}  // namespace threadvitals::unwind
