// Takes the place of unwinder.cpp and frame_cursor.cpp on architectures whose stacks are not unwound.

#include "stack/frame_cursor.hpp"
#include "stack/unwinder.hpp"

namespace threadvitals::stack {

UnwindRule read_unwind_rule(LoadedImage&, std::uint64_t, FrameTable::Entry, std::uint64_t) { return {}; }

Unwound unwind(const StackCopy&, ModuleMap&, pid_t) {
  return {.problem = "stacks are unwound only on x86-64"};
}

}  // namespace threadvitals::stack
