#include "observer/unwind/moves.hpp"

#include <array>

#include "observer/unwind/x86_64/instruction.hpp"

namespace threadvitals::unwind {
namespace {

void add_stack_effects(const Instruction& i, Move& move) {
  constexpr int rsp = Instruction::rsp, rbp = Instruction::rbp, add = 0, subtract = 5, compare = 7;
  const bool leaves_frame = i.opcode == 0xc9, loads_address = i.opcode == 0x8d && i.reg == rsp;
  if (leaves_frame || moves_register(i, rsp, rbp) || (loads_address && i.base == rbp))
    move.stack_from_frame = i.displacement;
  if (leaves_frame || pushes(i) || pops(i)) {
    move.stack_change = pushes(i) ? -8 : 8;
    if (leaves_frame || ((i.opcode & ~0xf) == 0x50 && i.reg == rbp))
      move.frame_pointer = {pushes(i) ? -8 : 0, pushes(i)};
  } else if (loads_address && i.base == rsp) {
    move.stack_change = i.displacement;
  } else if (has_immediate_operand(i, rsp) && (i.operation() == add || i.operation() == subtract)) {
    move.stack_change = i.operation() == add ? i.immediate : -i.immediate;
  } else if (has_immediate_operand(i, rsp) ? i.operation() != compare
                                           : computes_stack_pointer(i) && !move.stack_from_frame) {
    move.stack_change.reset();
  }
}

}  // namespace

std::optional<Move> move_at(symbols::LoadedImage& image, std::uint64_t address) {
  const auto code = image.read<std::array<std::byte, 15>>(address);
  const auto i = code ? decode_instruction(*code) : std::nullopt;
  constexpr int halt = 0xf4, breakpoint = 0xcc, undefined = 0x0f0b;
  if (!i || i->opcode == halt || i->opcode == breakpoint || i->opcode == undefined) return std::nullopt;
  Move move{.length = static_cast<std::uint64_t>(i->length)};
  if (i->opcode == 0xc3)
    return Move{.length = move.length,
                .flow = Move::Flow::leave,
                .stack_change = 8,
                .return_address = Move::Transfer()};
  if (!i->is_call() && !branches(*i) && !jumps(*i) && !jumps_indirectly(*i)) {
    add_stack_effects(*i, move);
    return move;
  }
  move.flow = i->is_call() ? Move::Flow::call : branches(*i) ? Move::Flow::branch : Move::Flow::jump;
  const std::uint64_t end = address + move.length;
  if (i->opcode != 0xff) {
    move.target = end + i->immediate;
  } else if (i->length >= 6 && (std::to_integer<int>((*code)[i->length - 5]) & 0xc7) == 5 &&
             (*code)[i->length - 6] == std::byte{0xff}) {
    // Through the global offset table.
    move.target = image.read<std::uint64_t>(end + i->displacement).value_or(0);
  }
  return move;
}

std::optional<int> link_register() { return std::nullopt; }

// xor %rbp, %rbp;  mov %rsp, %rdi;  lea _DYNAMIC(%rip), %rsi
bool is_musl_entry(symbols::LoadedImage& image, std::uint64_t address) {
  using Pattern = std::array<std::uint8_t, 9>;
  return image.read<Pattern>(address) == Pattern{0x48, 0x31, 0xed, 0x48, 0x89, 0xe7, 0x48, 0x8d, 0x35};
}

bool is_outermost_in_musl(symbols::LoadedImage& image, std::uint64_t address) {
  // In `__clone`: mov %eax, %edi;  xor %eax, %eax;  mov $SYS_exit, %al;  syscall
  using Pattern = std::array<std::uint8_t, 8>;
  constexpr std::uint64_t length_of_start = 22;
  return image.read<Pattern>(address) == Pattern{0x89, 0xc7, 0x31, 0xc0, 0xb0, 0x3c, 0x0f, 0x05} ||
         is_musl_entry(image, address - length_of_start);
}

}  // namespace threadvitals::unwind
