#include "observer/source/x86_64/registers.hpp"

namespace threadvitals::source {
namespace {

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

}  // namespace threadvitals::source
