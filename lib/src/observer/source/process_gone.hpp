#pragma once

#include <stdexcept>

namespace threadvitals::source {

/// There is no such process, or it has exited.
struct ProcessGone : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace threadvitals::source
