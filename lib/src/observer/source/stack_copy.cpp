#include "observer/source/stack_copy.hpp"

#include <unistd.h>

#include <algorithm>

#include "observer/source/live/proc/memory.hpp"

namespace threadvitals::source {

Registers registers_of(const proc::SystemCall& call) {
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

Extent stack_extent(std::span<const proc::Mapping> mappings, std::uint64_t stack_pointer) {
  // Leaf functions and epilogues keep saved registers below the stack pointer.
  constexpr std::uint64_t red_zone = 128;
  constexpr std::uint64_t page = 4096;
  const proc::Mapping* mapping = proc::mapping_at(mappings, stack_pointer);
  // A stack newer than `mappings` is read until its first unreadable page.
  const std::uint64_t floor = mapping != nullptr ? mapping->start : stack_pointer / page * page;
  const std::uint64_t start = stack_pointer - std::min(red_zone, stack_pointer - floor);
  if (mapping == nullptr) return {start, max_stack_bytes};
  return {start, std::min<std::size_t>(mapping->end - start, max_stack_bytes)};
}

StackCopy copy_stack(pid_t thread, const Registers& registers, std::span<const proc::Mapping> mappings,
                     std::vector<std::byte> room) {
  const Extent extent = stack_extent(mappings, registers.values[Registers::rsp]);
  room.resize(extent.size);
  StackCopy copy{registers, extent.start, std::move(room)};
  copy.bytes.resize(proc::read_memory(thread, extent.start, copy.bytes));
  return copy;
}

[[gnu::noinline]] StackCopy copy_own_stack(std::span<const proc::Mapping> mappings) {
  // The registers describe this frame, which stays as it is while the callee copies it.
  ucontext_t context{};
  ::getcontext(&context);
  return copy_stack(::gettid(), registers_of(context), mappings);
}

}  // namespace threadvitals::source
