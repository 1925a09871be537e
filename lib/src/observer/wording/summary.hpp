#pragma once

#include "observer/model/dump.hpp"

namespace threadvitals::wording {

/// Sets the highlights, of which there is at least one, and the hints of a dump whose findings are made.
void add_summary(model::Dump& dump);

std::string killed_worker_text(const model::WorkerDeath& death);

}  // namespace threadvitals::wording
