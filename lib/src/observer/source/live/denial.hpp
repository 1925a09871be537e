#pragma once

#include <sys/types.h>

#include <string>

namespace threadvitals::live {

/// The facts that decide whether one process may read another's stacks.
struct Denial {
  /// "nginx (pid 812)".
  std::string process;
  /// Users' names, or their numbers.
  std::string owner;
  std::string observer;
  bool same_user = true;
  bool same_group = true;
  /// False once it has changed its ids, or has asked not to be dumped.
  bool dumpable = true;
  /// /proc/sys/kernel/yama/ptrace_scope; 0 without Yama.
  int yama_scope = 0;
  /// The observer may trace it, and lacks only the right to open its files in /proc.
  bool memory_readable = false;
  bool is_self = false;
};

/// Why the stacks cannot be read, and how to allow it.
std::string explain(const Denial& denial);

}  // namespace threadvitals::live
