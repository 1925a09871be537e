#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "observer/source/interpreted_stack.hpp"
#include "observer/source/mapping.hpp"
#include "observer/source/memory.hpp"
#include "observer/source/registers.hpp"

namespace threadvitals::source {

/// The most that is copied of one stack, from its innermost end.
inline constexpr std::size_t max_stack_bytes = std::size_t{256} * 1024;

/// Most stacks are smaller. This much room is written to before a thread is paused, so that the thread does
/// not also wait for page faults.
inline constexpr std::size_t usual_stack_bytes = std::size_t{16} * 1024;

/// A thread's registers, and the bytes of its stack at the same moment.
struct StackCopy {
  Registers registers;
  std::uint64_t start = 0;
  std::vector<std::byte> bytes;
  InterpretedStack interpreted;
};

struct Extent {
  std::uint64_t start = 0;
  std::size_t size = 0;
};

/// What is worth copying of the stack at `stack_pointer`. Safe in a signal handler.
Extent stack_extent(std::span<const Mapping> mappings, std::uint64_t stack_pointer);

/// Copies up to `most_bytes`, into `room`. The caller must know, or check afterwards, that the thread stood
/// still.
StackCopy copy_stack(const Memory& memory, const Registers& registers, std::span<const Mapping> mappings,
                     std::size_t most_bytes = max_stack_bytes, std::vector<std::byte> room = {});

/// The calling thread's. `memory` is this process's.
StackCopy copy_own_stack(const Memory& memory, std::span<const Mapping> mappings);

}  // namespace threadvitals::source
