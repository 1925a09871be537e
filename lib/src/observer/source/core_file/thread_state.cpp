#include "observer/source/core_file/thread_state.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "observer/waits/glibc_layout.hpp"

namespace threadvitals::core_file {
namespace {

/// Places in a `RegisterSet`.
constexpr std::size_t call_number_place = 15, thread_pointer_place = 21;

/// gdb's stop and the kernel's kill both wake a blocked thread, as any signal does. Its call then leaves
/// EINTR, or one of the kernel's own codes for a call that is to be restarted.
bool is_interruption(std::int64_t result) {
  constexpr std::array<std::int64_t, 5> codes{-EINTR, -512, -513, -514, -516};
  return std::ranges::count(codes, result) > 0;
}

}  // namespace

std::optional<source::SystemCall> interrupted_call(const source::RegisterSet& registers,
                                                   const source::Memory& memory) {
  using source::Registers;
  const auto values = source::registers_of(registers).values;
  // It is negative unless the thread entered the kernel by a system call.
  const auto number = static_cast<std::int64_t>(registers[call_number_place]);
  const auto result = static_cast<std::int64_t>(values[Registers::rax]);
  if (number < 0) return std::nullopt;
  // The kernel restarts a call by putting its number back, and moving the thread back to its instruction.
  constexpr std::uint16_t system_call_instruction = 0x050f;
  const bool restarting =
      result == number && memory.read_value<std::uint16_t>(values[Registers::rip]) == system_call_instruction;
  if (!is_interruption(result) && !restarting) return std::nullopt;
  return source::SystemCall{
      .number = number,
      .arguments = {values[Registers::rdi], values[Registers::rsi], values[Registers::rdx],
                    values[Registers::r10], values[Registers::r8], values[Registers::r9]},
      .stack_pointer = values[Registers::rsp],
      .program_counter = values[Registers::rip]};
}

bool would_block_again(const source::SystemCall& call, const source::Memory& memory) {
  const int operation = static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK;
  if (call.number != SYS_futex || (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)) return true;
  return memory.read_value<std::uint32_t>(call.arguments[0]) == static_cast<std::uint32_t>(call.arguments[2]);
}

pid_t id_in_control_block(const source::RegisterSet& registers, const source::Memory& memory) {
  return waits::glibc::thread_id_of(memory, registers[thread_pointer_place]);
}

source::StackCopy stack_of(const source::RegisterSet& registers, const CoreMemory& core,
                           std::size_t most_bytes) {
  source::StackCopy copy{.registers = source::registers_of(registers)};
  const std::uint64_t stack_pointer = copy.registers.stack_pointer();
  // After an overflow the stack pointer is below the stack, in a guard page or in no mapping at all.
  const Segment* stack = core.segment_from(stack_pointer);
  if (stack != nullptr && !stack->writable) stack = core.segment_from(stack->end);
  if (stack == nullptr) return copy;
  copy.start = std::max(stack->start, stack_pointer - std::min(stack_pointer, source::red_zone_bytes));
  copy.bytes.resize(std::min({stack->end - copy.start, most_bytes, core.size()}));
  copy.bytes.resize(core.read(copy.start, copy.bytes));
  return copy;
}

}  // namespace threadvitals::core_file
