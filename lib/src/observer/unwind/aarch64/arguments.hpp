#pragma once

#include <cstdint>

#include "observer/source/registers.hpp"
#include "observer/unwind/aarch64/calls.hpp"

namespace threadvitals::unwind::aarch64 {

/// Whether the direct call at `site` in `caller` cannot be the one that led to a system call in `leaf`,
/// because it passes a constant that the kernel did not get. `blocked` is what the kernel got.
bool passes_other_arguments(const Function& caller, std::uint64_t site, const Function& leaf,
                            const source::Registers& blocked);

}  // namespace threadvitals::unwind::aarch64
