// musl has neither unwind information nor frame pointers, so its frames are worked out from its instructions.
#pragma once

#include <optional>

#include "observer/unwind/processor.hpp"

namespace threadvitals::unwind {

/// Whether a module is musl, or a program that starts with musl's code, and so may have all of it built in.
bool has_musl_code(Module& module);

/// The caller of the frame that has these registers, in `module`. Its program counter is 0 if that frame is
/// the thread's first. Nothing unless the code proves where the return address is.
std::optional<ProvenCaller> caller_of_bare_code(const source::Registers& registers, bool returned_to,
                                                Module& module, StackMemory& stack, ModuleMap& modules);

}  // namespace threadvitals::unwind
