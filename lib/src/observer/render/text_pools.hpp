#pragma once

#include "observer/model/incident.hpp"
#include "observer/render/text_page.hpp"

namespace threadvitals::render {

/// Each pool's counts. Folded, many pools with nothing to tell share a line.
void write_pools(TextPage& page, const model::Snapshot& snapshot);

/// A pool and its tasks as they were when it had no room.
void write_exhaustion(TextPage& page, const model::Exhaustion& exhaustion, const model::Snapshot& snapshot);

/// A row for each second. Folded, a run of equal rows keeps its first and its last.
void write_history(TextPage& page, const model::PoolHistory& history);

}  // namespace threadvitals::render
