// What a thread is doing, in the words that summaries use.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::diagnose {

/// The innermost frame that is the application's, not a runtime's, an executor's or ours; empty if there is
/// none.
std::string application_frame(const model::Snapshot& snapshot, const model::Thread& thread);

/// " under Db::query", or nothing.
std::string under_frame(const model::Snapshot& snapshot, const model::Thread& thread);

/// Where it is: "in recv under Db::query", "on a CPU in Parser::run".
std::string place_text(const model::Snapshot& snapshot, const model::Thread& thread);

/// The lock that it waits for, which it must: "g_db_mutex".
std::string lock_text(const model::Thread& waiter);

/// ", held by orders-3 (4103), which has been in recv under Db::query for 12 s"; nothing if unknown.
std::string holder_text(const model::Snapshot& snapshot, const model::Thread& waiter);

/// Runnable, but kept off the CPUs for most of the time.
bool waits_for_cpu(const model::Thread& thread);

/// The threads of a pool that are in a task.
std::vector<const model::Thread*> busy_workers(const model::Snapshot& snapshot, const std::string& pool);

std::vector<int> ids_of(std::span<const model::Thread* const> threads);

}  // namespace threadvitals::diagnose
