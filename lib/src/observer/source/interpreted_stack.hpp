#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "observer/model/thread.hpp"

namespace threadvitals::source {

/// The frames that an interpreter keeps for a thread.
struct InterpretedStack {
  /// Innermost first. Each `stack_pointer` is an address within the native frame that runs it; 0 if unknown.
  std::vector<model::Frame> frames;
  /// Why some are missing, as a phrase; empty if none is.
  std::string problem;
  /// Where the innermost frame's variables begin.
  std::uint64_t variables = 0;
  /// The thread did not run between the reading of these and of its native stack.
  bool stood_still = false;
};

}  // namespace threadvitals::source
