// What is wrong with a process, as pure functions of its snapshot. A false alarm is worse than a miss.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "observer/diagnose/cycles.hpp"
#include "observer/model/dump.hpp"

namespace threadvitals::diagnose {

/// Every finding that one snapshot can prove, gravest first.
std::vector<model::Finding> findings(const model::Snapshot& snapshot);

/// The snapshot with its findings, its summary and its hints, and with its idle threads marked.
model::Dump examine(model::Snapshot snapshot);

// The parts of `findings`, each in the file of its name.

/// A deadlock, or a starvation if the cycle runs through a pool's queue. Nothing if it is all in other
/// processes.
std::optional<model::Finding> cycle_finding(const model::Snapshot& snapshot, const ProvenCycle& cycle);

/// One for each root that threads have waited for too long. `explained` are the threads of graver findings.
std::vector<model::Finding> stalls(const model::Snapshot& snapshot, const std::set<int>& explained);

/// One for each lock that is waited for and whose owner has exited.
std::vector<model::Finding> abandoned_locks(const model::Snapshot& snapshot);

/// Whether the ledger alone leaves starvation possible, so that the workers deserve a look.
bool may_starve(const model::Pool& pool);
/// A starvation that is not proven: every worker has long waited for something that is not known.
std::optional<model::Finding> starvation(const model::Snapshot& snapshot, const model::Pool& pool);

/// One for all the pool's tasks that are past `stuck_after`.
std::optional<model::Finding> stuck_tasks(const model::Snapshot& snapshot, const model::Pool& pool);

/// One for all the keys of a group that a failure has stopped.
std::optional<model::Finding> halted_keys(const model::Snapshot& snapshot, const model::Pool& pool);

/// Whether the pool has shown that it is sent more than it takes: it has no room, or an old backlog.
bool is_exhausted(const model::Pool& pool);
/// Why a pool is exhausted. `pool` is as of the rejection, which was `delay_seconds` before the snapshot.
model::Finding exhaustion(const model::Snapshot& snapshot, const model::Pool& pool, double delay_seconds = 0);

// Findings that come from an event.

model::Finding worker_death(const model::WorkerDeath& death);

/// For a process that died without calling exit; nothing if it had no task running or queued.
std::optional<model::Finding> unclean_exit(const std::vector<model::Pool>& pools, std::optional<int> signal);

/// The summary of a dump whose findings are made and whose idle threads are marked. Never empty.
std::vector<model::Highlight> highlights(const model::Dump& dump);

}  // namespace threadvitals::diagnose
