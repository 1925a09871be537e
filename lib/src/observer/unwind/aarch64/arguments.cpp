#include "observer/unwind/aarch64/arguments.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <optional>

#include "observer/unwind/aarch64/instruction.hpp"

namespace threadvitals::unwind::aarch64 {
namespace {

/// The low halves of the registers, where they are known.
using Values = std::array<std::optional<std::uint32_t>, 32>;

void execute(Instruction i, Values& values) {
  if (i.is_hint() || (i.branch_distance() && !i.is_call())) return;
  std::optional<std::uint32_t> result;
  if (i.is_call()) {
    values = {};
  } else if (i.matches(0x7fe00000, 0x52800000)) {  // movz
    result = i.field(5, 16);
  } else if (i.matches(0x7fe00000, 0x12800000)) {  // movn
    result = ~i.field(5, 16);
  } else if (i.matches(0x7fe0ffe0, 0x2a0003e0)) {  // mov from a register
    result = i.field(16, 5) == Instruction::sp ? 0 : values[i.field(16, 5)];
  } else if (i.matches(0x0a000000, 0x08000000)) {
    // Some loads and stores also change their base, a second register, or a register for their status.
    values[i.operand()] = values[i.field(10, 5)] = values[i.field(16, 5)] = std::nullopt;
  }
  values[i.destination()] = result;
}

/// From where on every path to `address` runs through the same instructions.
std::uint64_t block_start(const Function& function, std::uint64_t address) {
  constexpr std::uint64_t longest = 32 * Instruction::size;
  std::uint64_t start = address - std::min(longest, address - function.start);
  for (const Branch& branch : function.branches) {
    // A switch's table may lead anywhere.
    if (!branch.to && !branch.is_call) return address;
    if (branch.to && *branch.to <= address) start = std::max(start, *branch.to);
  }
  return start;
}

void execute_range(const Function& function, std::uint64_t start, std::uint64_t end, Values& values) {
  for (std::uint64_t address = start; address < end; address += Instruction::size) {
    if (const auto instruction = function.module->image.read<Instruction>(address)) {
      execute(*instruction, values);
    } else {
      values = {};
    }
  }
}

}  // namespace

bool passes_other_arguments(const Function& caller, std::uint64_t site, const Function& leaf,
                            const source::Registers& blocked) {
  const std::uint64_t system_call = blocked.program_counter() - Instruction::size;
  if (!leaf.holds(system_call) || block_start(leaf, system_call) != leaf.start) return false;
  Values values;
  execute_range(caller, block_start(caller, site), site, values);
  execute_range(leaf, leaf.start, system_call, values);

  // After a stop, the kernel goes on with a timed call under this number.
  if (blocked.values[source::Registers::x8] == SYS_restart_syscall) values[source::Registers::x8].reset();
  for (int name = source::Registers::x0; name <= source::Registers::x8; ++name) {
    const auto value = values[name];
    if (value && blocked.has(name) && *value != static_cast<std::uint32_t>(blocked.values[name])) return true;
  }
  return false;
}

}  // namespace threadvitals::unwind::aarch64
