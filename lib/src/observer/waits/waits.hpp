#pragma once

#include <span>

#include "observer/source/sample.hpp"
#include "observer/source/thread_ids.hpp"
#include "observer/unwind/module_map.hpp"

namespace threadvitals::waits {

/// Gives each thread its state and its wait, with the lock's owner where one is recorded.
/// The frames must have their names, and no blocked thread may have been interrupted yet.
void describe_waits(const live::Target& target, std::span<source::Sample* const> samples,
                    unwind::ModuleMap& modules, source::ThreadIds& ids);

}  // namespace threadvitals::waits
