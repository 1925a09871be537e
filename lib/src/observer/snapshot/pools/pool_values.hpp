// The ledger's readings as the model's values. All are pure functions.
#pragma once

#include <string>
#include <string_view>

#include "ledger/clock.hpp"
#include "ledger/event.hpp"
#include "observer/model/pool.hpp"

namespace threadvitals::snapshot {

/// A name that can be a metric's label: valid UTF-8, and not empty.
std::string label_for(std::string_view pool_name);

model::Pool pool_of(const ledger::PoolReading& reading, const ledger::Clock& clock);
model::Exhaustion exhaustion_of(const ledger::ExhaustionEvent& event, const ledger::Clock& clock);
model::WorkerDeath death_of(const ledger::DeathEvent& event, const ledger::Clock& clock);

/// The oldest queued task is past the pool's `exhausted_after`.
bool has_old_queue(const ledger::Counts& counts, const ledger::Clock& clock);

/// Every worker is busy, and one more task would have to wait.
bool is_saturated(const model::Pool& pool);

/// The pool as an exhaustion holds it: no histograms, and only the busy workers.
model::Pool busy_part_of(model::Pool pool);

}  // namespace threadvitals::snapshot
