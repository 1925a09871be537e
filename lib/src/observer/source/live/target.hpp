#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::live {

/// A process at the start of a dump: its threads, and what the observer may read of them.
struct Target {
  pid_t pid = 0;
  /// The observer is this very process.
  bool is_self = false;
  proc::TaskFolder tasks;
  /// In order.
  std::vector<pid_t> threads;
  /// The leader, unless it has exited. Memory and files are reached through this one.
  pid_t live_thread = 0;
  /// It sees other thread ids than the observer does.
  bool in_other_namespace = false;

  /// Whether its memory, and with it any stack, can be read.
  bool memory_readable = true;
  /// Whether blocked threads can be read without interrupting them.
  bool system_calls_readable = true;
  /// If either cannot: a phrase for each thread.
  std::string stack_problem;
  /// What stands in the way, and how to clear it.
  std::vector<std::string> notes;
};

/// `id` is a process's, or that of one of its threads. Throws std::runtime_error if there is no such
/// process, or only a zombie.
Target open_target(pid_t id);

}  // namespace threadvitals::live
