#include "observer/unwind/processor.hpp"

#include <cstring>
#include <utility>

#include "observer/unwind/x86_64/instruction.hpp"

namespace threadvitals::unwind {

std::optional<Call> call_before(const CodeBefore& code, std::uint64_t address) {
  const auto call = call_ending(code);
  if (!call) return std::nullopt;
  return call->opcode == 0xe8 ? Call{address + call->immediate} : Call{};
}

std::vector<std::uint64_t> possible_jump_targets(std::span<const std::byte> code, std::uint64_t address) {
  const auto byte = [&](std::size_t at) { return std::to_integer<unsigned>(code[at]); };
  std::vector<std::uint64_t> targets;
  for (std::size_t at = 1; at + 5 <= code.size(); ++at) {
    const bool is_jump = byte(at) == 0xe9 || (byte(at - 1) == 0x0f && (byte(at) & 0xf0) == 0x80);
    if (!is_jump) continue;
    std::int32_t distance = 0;
    std::memcpy(&distance, &code[at + 1], sizeof distance);
    targets.push_back(address + at + 5 + distance);
  }
  return targets;
}

std::optional<std::uint64_t> system_call_before(symbols::LoadedImage& image, std::uint64_t address) {
  const std::uint64_t start = address - sizeof source::system_call_instruction;
  if (image.read<std::uint16_t>(start) != source::system_call_instruction) return std::nullopt;
  return start;
}

std::optional<source::Registers> caller_at_entry(source::Registers registers, StackMemory& stack) {
  const auto address = stack.word_at(registers.stack_pointer());
  if (!address) return std::nullopt;
  registers.set(source::Registers::pc, *address);
  registers.set(source::Registers::sp, registers.stack_pointer() + 8);
  return registers;
}

std::optional<std::uint64_t> stack_pointer_above(std::uint64_t record, const source::Registers&, ModuleMap&) {
  return record + 16;
}

// mov $SYS_rt_sigreturn, %rax;  syscall
bool is_bare_signal_return(symbols::LoadedImage& image, std::uint64_t address) {
  using Trampoline = std::array<std::uint8_t, 9>;
  return image.read<Trampoline>(address) == Trampoline{0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
}

std::optional<source::Registers> interrupted_registers(std::uint64_t stack_pointer, StackMemory& stack) {
  using enum source::Registers::Name;
  // As in the kernel's ucontext, after its flags, its link and its stack.
  std::uint64_t address = stack_pointer + 40;
  source::Registers registers;
  for (const int name : {r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip}) {
    const auto value = stack.word_at(std::exchange(address, address + 8));
    if (!value) return std::nullopt;
    registers.set(name, *value);
  }
  return registers;
}

// Return addresses are on the stack and unsigned, and the linker describes its stubs. So the rest has nothing
// to do.

std::vector<std::uint64_t> hidden_instructions(symbols::LoadedImage&, std::uint64_t) { return {}; }
std::uint64_t without_signature(std::uint64_t address, std::span<const source::Mapping>) { return address; }
bool is_in_bare_stub(symbols::LoadedImage&, std::uint64_t) { return false; }
std::optional<ProvenCaller> proven_caller(const source::StackCopy&, ModuleMap&) { return std::nullopt; }

}  // namespace threadvitals::unwind
