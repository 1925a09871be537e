// The sentence of each kind of finding.
#pragma once

#include <string>

#include "observer/diagnose/findings.hpp"

namespace threadvitals::wording {

// In lock_findings.cpp.
std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::ProvenCycle& cycle);
std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::AbandonedLock& lock);
std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::Stall& stall);

// In pool_findings.cpp.
std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::Starvation& starvation);
std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::StuckTasks& stuck);
std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::HaltedKeys& halted);
std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::Exhaustion& exhaustion);

/// "Pool cpu is starved: with 2 tasks queued, every worker (2) waits for a future under checkout".
std::string starved_text(const model::Snapshot& snapshot, const model::Pool& pool);

}  // namespace threadvitals::wording
