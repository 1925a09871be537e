// Compilers set the stack pointer once, in the prologue, and make room for all calls' arguments there. So the
// depth is the same at every call, and it is enough to read the prologue and to see that nothing else lowers
// the stack pointer.
#include "observer/unwind/frame_depth.hpp"

#include <algorithm>

#include "observer/unwind/aarch64/instruction.hpp"

namespace threadvitals::unwind {
namespace {

using aarch64::Instruction;

bool sets_frame_pointer(Instruction i) {
  return i.addend() && i.destination() == Instruction::fp && i.operand() == Instruction::sp;
}

}  // namespace

std::vector<std::int64_t> frame_depths(std::span<const Code> parts, std::uint64_t address) {
  if (parts.size() != 1) return {};
  const std::vector<Instruction> code = aarch64::instructions_in(parts.front().bytes);
  if (address - parts.front().address >= code.size() * Instruction::size) return {};
  if (std::ranges::any_of(code, aarch64::moves_stack_at_run_time) ||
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
