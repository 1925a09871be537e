// The sentence of each kind of finding.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "observer/diagnose/findings.hpp"
#include "observer/wording/threads.hpp"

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

// In waiting_clients.cpp.
std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::WaitingClients& clients);

// In exhaustion_chain.cpp. A chain is empty where no cause stands out.
std::vector<model::ChainLink> chain_of(const model::Snapshot& snapshot,
                                       const diagnose::Exhaustion& exhaustion);
std::vector<model::ChainLink> chain_of(const model::Snapshot& snapshot,
                                       const diagnose::WaitingClients& clients);

/// ", waiting on 10.0.0.7:3306, which has not answered for 19 s". Empty unless each waits on one connection.
std::string peers_text(Threads threads);
std::optional<model::ChainLink> peers_link(Threads threads);

/// "All 8 workers of pool http", "main (4100)".
std::string suspects_text(const model::Snapshot& snapshot, const diagnose::WaitingClients& clients);

/// "It has all 1024 descriptors open that its limit allows".
std::string limit_text(const model::ReachedLimit& reached);

/// " on CPU in Parser::run", or " on CPU, mostly in Parser::run". The function is named if most are in it.
std::string on_cpu_text(const model::Snapshot& process, const diagnose::Threads& threads, bool with_callers);

/// "it is throttled by its cgroup, which ran out of CPU quota in 80% of recent periods".
std::string throttled_text(const model::Snapshot& snapshot);

/// "Pool cpu is starved: with 2 tasks queued, every worker (2) waits for a future under checkout".
std::string starved_text(const model::Snapshot& snapshot, const model::Pool& pool);

}  // namespace threadvitals::wording
