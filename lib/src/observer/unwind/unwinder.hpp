#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/thread.hpp"
#include "observer/source/stack_copy.hpp"
#include "observer/unwind/module_map.hpp"

namespace threadvitals::unwind {

inline constexpr std::size_t max_frames = 1024;

struct Unwound {
  /// Innermost first, without names.
  std::vector<model::Frame> frames;
  /// Why it ends before the thread's first function; empty if it is complete.
  std::string problem;
  /// Set if later frames were read from the thread's own memory: they hold only if it still has not run.
  std::optional<std::size_t> frames_from_copy;
};

/// Has libunwind open its pipe now, in the calling thread's table of descriptors. We never use the pipe, but
/// a host that links libunwind too may, and it must then find it under those numbers.
void prepare();

/// Follows a copied stack outwards, and stops rather than guess.
///
/// If the thread was `asleep` when it was copied, its stack may be followed past
/// the end of the copy, and from a signal handler's stack to the usual one.
Unwound unwind(const source::StackCopy& copy, ModuleMap& modules, bool asleep,
               std::size_t most_frames = max_frames);

}  // namespace threadvitals::unwind
