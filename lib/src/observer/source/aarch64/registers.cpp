#include "observer/source/registers.hpp"

#include <algorithm>
#include <cerrno>
#include <span>

namespace threadvitals::source {
namespace {

template <class Word>
Registers in_order(std::span<const Word> words) {
  Registers registers;
  for (std::size_t name = 0; name < words.size(); ++name) registers.set(static_cast<int>(name), words[name]);
  return registers;
}

}  // namespace

Registers registers_of(const SystemCall& call) {
  Registers registers;
  if (call.number >= 0) {
    registers = in_order<std::uint64_t>(call.arguments);
    registers.set(Registers::x8, call.number);
  }
  registers.set(Registers::sp, call.stack_pointer);
  registers.set(Registers::pc, call.program_counter);
  return registers;
}

Registers registers_of(const ucontext_t& context) {
  Registers registers = in_order<unsigned long long>(context.uc_mcontext.regs);
  registers.set(Registers::sp, context.uc_mcontext.sp);
  registers.set(Registers::pc, context.uc_mcontext.pc);
  return registers;
}

Registers registers_of(const RegisterSet& set) {
  return in_order<std::uint64_t>(std::span(set).first(Registers::count));
}

Registers registers_of(const PerfRegisters& sampled) { return in_order<std::uint64_t>(sampled); }

// Before it looks at a signal, the kernel prepares a call for its restart: it puts the first argument back,
// and moves the thread back to its instruction. A call that is never restarted, such as epoll_pwait, has
// EINTR in that argument's place.
std::optional<SystemCall> interrupted_call(const RegisterSet& set, const Memory& memory) {
  SystemCall call{.number = static_cast<std::int32_t>(set[Registers::x8]),
                  .stack_pointer = set[Registers::sp],
                  .program_counter = set[Registers::pc]};
  std::copy_n(set.begin(), call.arguments.size(), call.arguments.begin());
  const auto is_call = [&](std::uint64_t address) {
    return memory.read_value<std::uint32_t>(address) == system_call_instruction;
  };
  if (is_call(call.program_counter)) {
    // As it was while the thread slept.
    call.program_counter += 4;
    return call;
  }
  if (static_cast<std::int64_t>(set[Registers::x0]) != -EINTR || !is_call(call.program_counter - 4))
    return std::nullopt;
  // It is lost. This is neither a descriptor nor an address.
  call.arguments[0] = ~std::uint64_t{0};
  return call;
}

std::uint64_t thread_pointer_in(const RegisterSet& /*set*/) { return 0; }

}  // namespace threadvitals::source
