#include "observer/source/core_file/thread_state.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "observer/waits/glibc/layout.hpp"

namespace threadvitals::core_file {

bool would_block_again(const source::SystemCall& call, const source::Memory& memory) {
  const int operation = static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK;
  if (call.number != SYS_futex || (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)) return true;
  return memory.read_value<std::uint32_t>(call.arguments[0]) == static_cast<std::uint32_t>(call.arguments[2]);
}

pid_t id_in_control_block(std::uint64_t thread_pointer, const source::Memory& memory) {
  return waits::glibc::thread_id_of(memory, waits::glibc::handle_at(memory, thread_pointer));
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
