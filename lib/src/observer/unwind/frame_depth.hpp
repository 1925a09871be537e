#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace threadvitals::unwind {

/// A stretch of a function's machine code.
struct Code {
  std::uint64_t address = 0;
  std::vector<std::byte> bytes;
};

/// How far the frame pointer may lie above the stack pointer at the instruction that holds `address`, found
/// by following the function from its prologue. The kernel does not reveal a blocked thread's frame pointer,
/// and code built with frame pointers cannot be unwound without it.
///
/// `parts` is the function from its entry, then any part that the compiler moved away as cold.
/// There is one answer unless the function aligns its stack, and none if it has no frame pointer or
/// moves the stack pointer by an amount known only at run time, as `alloca` does.
std::vector<std::int64_t> frame_depths(std::span<const Code> parts, std::uint64_t address);

}  // namespace threadvitals::unwind
