// What is wrong with a process, as pure functions of its snapshot. A false alarm is worse than a miss.
#pragma once

#include <vector>

#include "model/dump.hpp"

namespace threadvitals::diagnose {

/// Every finding that one snapshot can prove, gravest first.
std::vector<model::Finding> findings(const model::Snapshot& snapshot);

/// The snapshot with its findings and hints.
model::Dump examine(model::Snapshot snapshot);

}  // namespace threadvitals::diagnose
