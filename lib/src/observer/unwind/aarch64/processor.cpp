#include "observer/unwind/processor.hpp"

#include <bit>
#include <csignal>

#include "observer/unwind/aarch64/calls.hpp"
#include "observer/unwind/aarch64/instruction.hpp"
#include "observer/unwind/frame_cursor.hpp"

namespace threadvitals::unwind {

std::optional<Call> call_before(const CodeBefore& code, std::uint64_t address) {
  const auto call = std::bit_cast<std::array<aarch64::Instruction, 2>>(code).back();
  if (address % aarch64::Instruction::size != 0 || !call.is_call()) return std::nullopt;
  const auto distance = call.branch_distance();
  return distance ? Call{address - aarch64::Instruction::size + *distance} : Call{};
}

std::vector<std::uint64_t> possible_jump_targets(std::span<const std::byte> code, std::uint64_t address) {
  std::vector<std::uint64_t> targets;
  for (const aarch64::Instruction instruction : aarch64::instructions_in(code)) {
    const auto distance = instruction.branch_distance();
    if (distance && !instruction.is_call()) targets.push_back(address + *distance);
    address += aarch64::Instruction::size;
  }
  return targets;
}

std::optional<std::uint64_t> system_call_before(symbols::LoadedImage& image, std::uint64_t address) {
  const std::uint64_t start = address - aarch64::Instruction::size;
  if (image.read<std::uint32_t>(start) != source::system_call_instruction) return std::nullopt;
  return start;
}

// The signature takes the bits above the address space, whose size depends on the kernel. The main thread's
// stack lies at its top.
std::uint64_t without_signature(std::uint64_t address, std::span<const source::Mapping> mappings) {
  if (mappings.empty()) return address;
  return address & ~std::uint64_t{0} >> std::countl_zero((mappings.back().end - 1) | 1);
}

// mov x8, #__NR_rt_sigreturn;  svc #0
bool is_bare_signal_return(symbols::LoadedImage& image, std::uint64_t address) {
  using Trampoline = std::array<std::uint32_t, 2>;
  constexpr Trampoline trampoline{0xd2801168, source::system_call_instruction};
  return image.read<Trampoline>(address) == trampoline ||
         image.read<Trampoline>(address - aarch64::Instruction::size) == trampoline;
}

std::optional<source::Registers> interrupted_registers(std::uint64_t stack_pointer, StackMemory& stack) {
  const std::uint64_t saved =
      stack_pointer + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext) + offsetof(mcontext_t, regs);
  source::Registers registers;
  for (int name = 0; name < source::Registers::count; ++name) {
    const auto value = stack.word_at(saved + std::uint64_t{8} * name);
    if (!value) return std::nullopt;
    registers.set(name, *value);
  }
  return registers;
}

bool is_in_bare_stub(symbols::LoadedImage& image, std::uint64_t address) {
  for (int before = 0; before < 6; ++before, address -= aarch64::Instruction::size) {
    // This is the end of the stub before.
    if (before > 0 &&
        image.read<aarch64::Instruction>(address).value_or(aarch64::Instruction{}).jumps_indirectly())
      return false;
    if (aarch64::stub_target(image, address)) return true;
  }
  return false;
}

std::optional<source::Registers> caller_at_entry(source::Registers registers, StackMemory& /*stack*/) {
  if (!registers.has(source::Registers::lr)) return std::nullopt;
  registers.set(source::Registers::pc, registers.values[source::Registers::lr]);
  return registers;
}

// A record may lie anywhere in its frame, so only the caller's code says where the caller's frame starts.
std::optional<std::uint64_t> stack_pointer_above(std::uint64_t record, const source::Registers& caller,
                                                 ModuleMap& modules) {
  const std::uint64_t lowest = record + 16, address = caller.program_counter();
  Module* module = modules.module_at(address - 1);
  // The next step is then by the frame pointer too.
  if (module == nullptr || module->rules.at(address, true).state.empty()) return lowest;
  const auto& depths = module->rules.depths_at(address, true);
  if (!depths.empty()) return caller.frame_pointer() - depths.front();

  source::StackCopy bare;
  bare.registers.set(source::Registers::pc, address);
  bare.registers.set(source::Registers::sp, lowest);
  StackMemory stack(bare, nullptr);
  const auto step = FrameCursor(bare.registers, stack).step(module->rules.at(address, true), module->image);
  return step == FrameCursor::Step::needs_frame_pointer ? std::optional(lowest) : std::nullopt;
}

}  // namespace threadvitals::unwind
