// Takes the place of unwinder.cpp and frame_cursor.cpp on architectures whose stacks are not unwound.

#include "observer/unwind/frame_cursor.hpp"
#include "observer/unwind/unwinder.hpp"

namespace threadvitals::unwind {

void prepare() {}

UnwindRule read_unwind_rule(symbols::LoadedImage&, std::uint64_t, FrameTable::Entry, std::uint64_t) {
  return {};
}

Unwound unwind(const source::StackCopy&, ModuleMap&, bool, std::size_t) {
  return {.problem = "stacks are unwound only on x86-64 and aarch64"};
}

}  // namespace threadvitals::unwind
