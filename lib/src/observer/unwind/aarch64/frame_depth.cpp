// Compilers set the stack pointer once, in the prologue, and make room for all calls' arguments there. So the
// depth is the same at every call, and it is enough to read the prologue and to see that nothing else lowers
// the stack pointer.
#include "observer/unwind/frame_depth.hpp"

#include <algorithm>

#include "observer/unwind/aarch64/instruction.hpp"

namespace threadvitals::unwind {
namespace {

using aarch64::Instruction;

/// What an instruction adds to sp; also a load or store that writes its address back.
std::int64_t stack_change(Instruction i) {
  if (i.operand() != Instruction::sp) return 0;
  if (i.destination() == Instruction::sp && i.addend()) return i.addend().value_or(0);
  const bool pair = i.matches(0x3a800000, 0x28800000), single = i.matches(0x3b200400, 0x38000400);
  if (pair) return i.signed_field(15, 7) * (4 << (i.field(26, 1) != 0 ? i.field(30, 2) : i.field(31, 1)));
  return single ? i.signed_field(12, 9) : 0;
}

/// As for `alloca`, alignment or scalable vectors, and in the loop that probes a large frame.
bool moves_stack_at_run_time(Instruction i) {
  const bool compares = i.matches(0xffe0001f, 0xeb20001f) && i.operand() == Instruction::sp;
  const bool from_register =
      i.matches(0xbfe00000, 0x8b200000) || (i.addend() && i.operand() != Instruction::sp);
  const bool masks = i.matches(0xff800000, 0x92000000), by_vectors = i.matches(0xffa0f800, 0x04205000);
  return compares || (i.destination() == Instruction::sp && (from_register || masks || by_vectors));
}

bool sets_frame_pointer(Instruction i) {
  return i.addend() && i.destination() == Instruction::fp && i.operand() == Instruction::sp;
}

}  // namespace

std::vector<std::int64_t> frame_depths(std::span<const Code> parts, std::uint64_t address) {
  if (parts.size() != 1) return {};
  const std::vector<Instruction> code = aarch64::instructions_in(parts.front().bytes);
  if (address - parts.front().address >= code.size() * Instruction::size) return {};
  if (std::ranges::any_of(code, moves_stack_at_run_time) ||
      std::ranges::count_if(code, sets_frame_pointer) != 1)
    return {};

  auto next = std::ranges::find_if(code, sets_frame_pointer);
  std::int64_t depth = next->addend().value_or(0);
  for (; next != code.end() && !next->branch_distance() && !next->is_call() && stack_change(*next) <= 0;
       ++next) {
    depth -= stack_change(*next);
  }
  if (std::any_of(next, code.end(), [](Instruction i) { return stack_change(i) < 0; })) return {};
  return {depth};
}

}  // namespace threadvitals::unwind
