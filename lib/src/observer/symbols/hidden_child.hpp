#pragma once

#include <array>
#include <chrono>
#include <string>
#include <vector>

namespace threadvitals::symbols {

/// The name of the process between the host and the program. Otherwise it looks like the host in /proc.
constexpr const char* supervisor_name = "tv-supervisor";

struct ChildCommand {
  /// The first is the program's path.
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  /// They become its descriptors 0 to 3.
  std::array<int, 4> descriptors{};
  std::chrono::nanoseconds time_limit{};
};

struct ChildEnd {
  /// The `errno` that kept it from starting, or 0.
  int start_error = 0;
  bool timed_out = false;
  /// As `waitpid` gives it.
  int status = 0;
};

/// Runs a program to its end or its time limit, in such a way that the host does not notice: the host's
/// memory is not copied, its fork handlers and signal handlers do not run, it gets no SIGCHLD, and its
/// `wait` and `waitpid(-1)` see no child. The program is killed if the calling thread dies.
///
/// The program starts with all signals blocked, and must close the descriptors above 3 that it inherits.
/// Any thread may call this.
ChildEnd run_hidden_child(const ChildCommand& command);

}  // namespace threadvitals::symbols
