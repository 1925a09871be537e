#include "observer/source/stack_copy.hpp"

#include <algorithm>

namespace threadvitals::source {

Extent stack_extent(std::span<const Mapping> mappings, std::uint64_t stack_pointer) {
  constexpr std::uint64_t page = 4096;
  const Mapping* mapping = mapping_at(mappings, stack_pointer);
  // A stack newer than `mappings` is read until its first unreadable page.
  const std::uint64_t floor = mapping != nullptr ? mapping->start : stack_pointer / page * page;
  const std::uint64_t start = stack_pointer - std::min(red_zone_bytes, stack_pointer - floor);
  if (mapping == nullptr) return {start, max_stack_bytes};
  return {start, std::min<std::size_t>(mapping->end - start, max_stack_bytes)};
}

StackCopy copy_stack(const Memory& memory, const Registers& registers, std::span<const Mapping> mappings,
                     std::size_t most_bytes, std::vector<std::byte> room) {
  const Extent extent = stack_extent(mappings, registers.stack_pointer());
  room.resize(std::min(extent.size, most_bytes));
  StackCopy copy{registers, extent.start, std::move(room)};
  copy.bytes.resize(memory.read(extent.start, copy.bytes));
  return copy;
}

[[gnu::noinline]] StackCopy copy_own_stack(const Memory& memory, std::span<const Mapping> mappings) {
  // The registers describe this frame, which stays as it is while the callee copies it.
  ucontext_t context{};
  ::getcontext(&context);
  return copy_stack(memory, registers_of(context), mappings);
}

}  // namespace threadvitals::source
