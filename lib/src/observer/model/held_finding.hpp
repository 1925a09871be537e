#pragma once

#include <cstdint>

#include "observer/model/finding.hpp"

namespace threadvitals::model {

/// A finding of a service that has been raised, and has not cleared.
struct HeldFinding {
  Finding finding;
  /// The process in which it was found. Others of the service may show it too.
  int pid = 0;
  /// Counts from 1 in each service. It changes when the finding is raised again while it holds, as a pool's
  /// is by a further stuck task.
  std::uint64_t raise = 0;
};

}  // namespace threadvitals::model
