// What a thread is doing, in the words that summaries use.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::diagnose {

/// Whether a frame is the application's, and not a runtime's, an executor's or ours.
bool is_application_frame(const model::Snapshot& snapshot, const model::Frame& frame);

/// The name of the application's innermost frame, or of a close one if that has none. Empty if there is no
/// such frame.
std::string application_frame(const model::Snapshot& snapshot, const model::Thread& thread);

/// " under Db::query", or nothing.
std::string under_frame(const model::Snapshot& snapshot, const model::Thread& thread);

/// Where it is: "in recv under Db::query", "on a CPU in Parser::run".
std::string place_text(const model::Snapshot& snapshot, const model::Thread& thread);

/// ", called from a < b < c": where in the program a deep stack is, which its innermost frame seldom tells.
std::string callers_text(const model::Snapshot& snapshot, const model::Thread& thread);

/// The lock that it waits for, which it must: "g_db_mutex".
std::string lock_text(const model::Thread& waiter);

/// `under_frame`, after the well-known call that the thread is in, if any: " in getaddrinfo under
/// Db::connect".
std::string within_call(const model::Snapshot& snapshot, const model::Thread& thread);

/// "worker, main", or with counts "worker (12), main (1)".
std::string names_text(std::span<const model::Thread* const> threads, bool with_counts);

/// "main (4100) waits", or "12 threads (worker) wait", given the verb's two forms.
std::string subject_text(std::span<const model::Thread* const> threads, const char* one, const char* many);

inline bool is_stopped(const model::Thread& thread) { return model::is_stopped(thread.kernel_state); }

/// Runnable, but kept off the CPUs for most of the time.
bool waits_for_cpu(const model::Thread& thread);

/// The threads of a pool that are in a task.
std::vector<const model::Thread*> busy_workers(const model::Snapshot& snapshot, const std::string& pool);

std::vector<int> ids_of(std::span<const model::Thread* const> threads);

}  // namespace threadvitals::diagnose
