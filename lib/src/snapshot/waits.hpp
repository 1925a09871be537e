#pragma once

#include <span>

#include "snapshot/sample.hpp"
#include "snapshot/thread_ids.hpp"
#include "stack/module_map.hpp"

namespace threadvitals::snapshot {

/// Gives each thread its state and its wait, with the lock's owner where one is recorded.
/// The frames must have their names, and no blocked thread may have been interrupted yet.
void describe_waits(const Target& target, std::span<Sample* const> samples, stack::ModuleMap& modules,
                    ThreadIds& ids);

}  // namespace threadvitals::snapshot
