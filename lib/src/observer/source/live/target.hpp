#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::live {

inline constexpr const char* lacks_system_call_files = "this kernel has no /proc/PID/task/TID/syscall";

/// A process at the start of a dump: its threads, and what the observer may read of them.
struct Target {
  pid_t pid = 0;
  /// The observer is this very process.
  bool is_self = false;
  /// The kernel's name for it.
  std::string name;
  /// In order.
  std::vector<pid_t> threads;
  /// The leader, unless it has exited. Memory and files are reached through this one.
  pid_t live_thread = 0;

  /// Whether its memory, and with it any stack, can be read.
  bool memory_readable = true;
  /// Whether blocked threads can be read without interrupting them.
  bool system_calls_readable = true;
  /// If either cannot: a phrase for each thread.
  std::string stack_problem;
  /// What stands in the way, and how to clear it.
  std::vector<std::string> notes;
};

/// `id` is a process's, or that of one of its threads. Throws source::ProcessGone if there is no such
/// process, or only a zombie.
Target open_target(pid_t id, const proc::TaskFolder& tasks);

/// The leader, unless it has exited; 0 if no thread lives.
pid_t first_live_thread(pid_t pid, const proc::TaskFolder& tasks);

}  // namespace threadvitals::live
