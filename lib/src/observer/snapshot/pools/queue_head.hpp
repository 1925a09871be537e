#pragma once

#include <string>
#include <vector>

#include "observer/model/pool.hpp"
#include "observer/source/memory.hpp"

namespace threadvitals::snapshot {

/// The labels of up to eight tasks at the head of a thread pool's queue, read from the queue itself while the
/// pool goes on. A task that has no label, or that leaves the queue meanwhile, is left out.
std::vector<std::string> read_queue_head(const source::Memory& memory, const model::Pool& pool);

}  // namespace threadvitals::snapshot
