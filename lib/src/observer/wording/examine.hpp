// The way from a snapshot to what is said of it: classify, diagnose, and then word.
#pragma once

#include <optional>
#include <vector>

#include "observer/model/dump.hpp"

namespace threadvitals::wording {

/// The snapshot with its idle threads marked, its findings, its summary and its hints.
model::Dump examine(model::Snapshot snapshot);

/// Only the findings, gravest first.
std::vector<model::Finding> findings(model::Snapshot snapshot);

/// Why a pool is exhausted. `pool` is as of the rejection, which was `delay_seconds` before the snapshot.
model::Finding exhaustion(const model::Snapshot& snapshot, const model::Pool& pool, double delay_seconds = 0);

model::Finding worker_death(const model::WorkerDeath& death);

/// For a process that died without calling exit; nothing if it had no task running or queued.
std::optional<model::Finding> unclean_exit(const std::vector<model::Pool>& pools, std::optional<int> signal);

}  // namespace threadvitals::wording
