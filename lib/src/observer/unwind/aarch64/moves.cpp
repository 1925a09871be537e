#include "observer/unwind/moves.hpp"

#include <array>

#include "observer/source/registers.hpp"
#include "observer/unwind/aarch64/calls.hpp"
#include "observer/unwind/aarch64/instruction.hpp"

namespace threadvitals::unwind {
namespace {

/// If `i` stores or loads that register at the stack pointer, alone or as one of a pair.
std::optional<Move::Transfer> transfer_of(aarch64::Instruction i, unsigned name) {
  if (i.operand() != aarch64::Instruction::sp) return std::nullopt;
  const bool stores = i.field(22, 1) == 0;
  if (i.matches(0xfe000000, 0xa8000000)) {
    const bool moves_afterwards = i.field(23, 2) == 1;
    const std::int64_t offset = moves_afterwards ? 0 : i.signed_field(15, 7) * 8;
    if (i.field(10, 5) == name) return Move::Transfer{offset + 8, stores};
    if (i.destination() == name) return Move::Transfer{offset, stores};
  } else if (i.destination() == name && i.matches(0xff800000, 0xf9000000)) {
    return Move::Transfer{std::int64_t{i.field(10, 12)} * 8, stores};
  } else if (i.destination() == name && i.matches(0xffa00400, 0xf8000400)) {
    return Move::Transfer{i.field(11, 1) != 0 ? i.signed_field(12, 9) : 0, stores};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Move> move_at(symbols::LoadedImage& image, std::uint64_t address) {
  using aarch64::Instruction;
  const Instruction i = image.read<Instruction>(address).value_or(Instruction{});
  const bool traps = i.matches(0xffff0000, 0) || i.matches(0xffe0001f, 0xd4200000);
  if (traps || address % Instruction::size != 0) return std::nullopt;
  Move move{.length = Instruction::size};
  if (const auto target = aarch64::stub_target(image, address)) {
    move.flow = Move::Flow::jump;
    move.target = *target;
  } else if (i.matches(0xfffff000, 0xd65f0000)) {
    move.flow = Move::Flow::leave;
  } else if (const auto distance = i.branch_distance(); distance || i.is_call() || i.jumps_indirectly()) {
    const bool jumps = i.matches(0xfc000000, 0x14000000) || i.jumps_indirectly();
    move.flow = i.is_call() ? Move::Flow::call : jumps ? Move::Flow::jump : Move::Flow::branch;
    move.target = distance ? address + *distance : 0;
  } else if (i.addend() && i.destination() == Instruction::sp && i.operand() == Instruction::fp) {
    move.stack_from_frame = i.addend();
  } else if (moves_stack_at_run_time(i)) {
    move.stack_change.reset();
  } else {
    move.stack_change = stack_change(i);
    move.return_address = transfer_of(i, source::Registers::lr);
    move.frame_pointer = transfer_of(i, Instruction::fp);
  }
  return move;
}

std::optional<int> link_register() { return source::Registers::lr; }

// mov x29, #0;  mov x30, #0;  mov x0, sp
bool is_musl_entry(symbols::LoadedImage& image, std::uint64_t address) {
  using Pattern = std::array<std::uint32_t, 3>;
  return image.read<Pattern>(address) == Pattern{0xd280001d, 0xd280001e, 0x910003e0};
}

// In `__clone`: blr x1;  mov x8, #SYS_exit;  svc #0
bool is_outermost_in_musl(symbols::LoadedImage& image, std::uint64_t address) {
  using Pattern = std::array<std::uint32_t, 3>;
  return image.read<Pattern>(address - 4) == Pattern{0xd63f0020, 0xd2800ba8, source::system_call_instruction};
}

}  // namespace threadvitals::unwind
