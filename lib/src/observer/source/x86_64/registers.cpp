#include "observer/source/registers.hpp"

#include <algorithm>
#include <cerrno>
#include <span>

namespace threadvitals::source {
namespace {

/// Places in a `RegisterSet`.
constexpr std::size_t call_number_place = 15, thread_pointer_place = 21;

/// A call that is woken leaves EINTR, or one of the kernel's own codes for a call that is to be restarted.
bool is_interruption(std::int64_t result) {
  constexpr std::array<std::int64_t, 5> codes{-EINTR, -512, -513, -514, -516};
  return std::ranges::count(codes, result) > 0;
}

/// `places` says where in `words` each register is, in the order of the DWARF numbers.
Registers picked_from(std::span<const std::uint64_t> words, const std::array<int, Registers::count>& places) {
  Registers registers;
  for (int name = 0; name < Registers::count; ++name) registers.set(name, words[places[name]]);
  return registers;
}

}  // namespace

Registers registers_of(const SystemCall& call) {
  Registers registers;
  registers.set(Registers::rsp, call.stack_pointer);
  registers.set(Registers::rip, call.program_counter);
  if (call.number < 0) return registers;
  // Some rules need these: vfork keeps its return address in rdi.
  constexpr std::array passed_in{Registers::rdi, Registers::rsi, Registers::rdx,
                                 Registers::r10, Registers::r8,  Registers::r9};
  for (std::size_t i = 0; i < passed_in.size(); ++i) registers.set(passed_in[i], call.arguments[i]);
  return registers;
}

Registers registers_of([[maybe_unused]] const ucontext_t& context) {
  Registers registers;
#if defined(__x86_64__)
  constexpr std::array places{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                              REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  for (int name = 0; name < Registers::count; ++name) {
    registers.set(name, context.uc_mcontext.gregs[places[name]]);
  }
#endif
  return registers;
}

Registers registers_of(const RegisterSet& set) {
  return picked_from(set, {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16});
}

Registers registers_of(const PerfRegisters& sampled) {
  return picked_from(sampled, {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8});
}

std::optional<SystemCall> interrupted_call(const RegisterSet& set, const Memory& memory) {
  const auto values = registers_of(set).values;
  // It is negative unless the thread entered the kernel by a system call.
  const auto number = static_cast<std::int64_t>(set[call_number_place]);
  const auto result = static_cast<std::int64_t>(values[Registers::rax]);
  if (number < 0) return std::nullopt;
  // The kernel restarts a call by putting its number back, and moving the thread back to its instruction.
  const bool restarting =
      result == number && memory.read_value<std::uint16_t>(values[Registers::rip]) == system_call_instruction;
  if (!is_interruption(result) && !restarting) return std::nullopt;
  return SystemCall{.number = number,
                    .arguments = {values[Registers::rdi], values[Registers::rsi], values[Registers::rdx],
                                  values[Registers::r10], values[Registers::r8], values[Registers::r9]},
                    .stack_pointer = values[Registers::rsp],
                    .program_counter = values[Registers::rip]};
}

std::uint64_t thread_pointer_in(const RegisterSet& set) { return set[thread_pointer_place]; }

}  // namespace threadvitals::source
