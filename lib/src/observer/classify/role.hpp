// What each thread is doing, for dumps, metrics, the history, `top` and the page alike.
//
// A thread is idle only if what it waits on shows that it waits for new work, and is known not to be only if
// something shows that too. A condition variable or a sleep shows neither, whatever the stack above it.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "observer/model/snapshot.hpp"

namespace threadvitals::classify {

/// In the order in which a summary tells of them.
enum class Role {
  /// It needs a lock, or for another thread or process to do something in particular.
  blocked,
  uninterruptible,
  /// It uses much of a CPU.
  computing,
  /// It waits in the middle of some work.
  working,
  /// It waits, and nothing shows whether that is for new work.
  unknown,
  /// It was caught on a CPU that it seldom uses.
  running,
  /// It is stopped or frozen, or its wait could not be read.
  unread,
  idle,
  /// A Monitor's own, at rest.
  observer,
  exited
};

inline constexpr std::array<std::string_view, 10> role_names{
    "blocked", "uninterruptible", "computing", "working",  "unknown",
    "running", "unread",          "idle",      "observer", "exited"};

/// Sets each wait's `holds_up_others`. It is the first step of `mark_idle_threads`.
void mark_waits_that_hold_up_others(model::Snapshot& process);

/// Sets each thread's `idle` and each wait's `takes_turns`, also in the snapshot's other processes.
void mark_idle_threads(model::Snapshot& snapshot);

/// Of a thread that has been marked, or was read back from a file.
Role role_of(const model::Snapshot& snapshot, const model::Thread& thread);

/// Whether it waits for a lock, or for something that a known thread, pool or process must do.
bool wants_something(const model::Thread& thread);

/// The name of the threads that it is counted with, unless a rule gives another: its pool, or else its name
/// without a number.
std::string default_group(std::string_view thread_name, const std::string& pool);

inline std::string group_of(const model::Thread& thread) {
  return thread.group.empty() ? default_group(thread.name, thread.pool) : thread.group;
}

}  // namespace threadvitals::classify
