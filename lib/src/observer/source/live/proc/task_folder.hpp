#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observer/base/descriptor.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::proc {

/// /proc/PID/task, held open: look-ups are shorter, and a later process with the same id is never read.
///
/// Each member returns nothing if the thread is gone or its file may not be read, with the reason in `errno`.
class TaskFolder {
 public:
  explicit TaskFolder(pid_t process);

  bool is_open() const { return static_cast<bool>(folder_); }

  std::optional<Stat> stat(pid_t thread) const { return parse_stat(read(thread, "stat")); }
  std::optional<Status> status(pid_t thread) const { return parse_status(read(thread, "status")); }
  std::optional<source::SystemCall> system_call(pid_t thread) const {
    return parse_system_call(read(thread, "syscall"));
  }

  std::optional<Sched> sched(pid_t thread) const { return parse_sched(read(thread, "sched")); }
  /// The kernel function that it sleeps in; empty if that is hidden.
  std::string wchan(pid_t thread) const;
  /// The processes that this very thread has started. Nothing if the kernel does not list them.
  std::optional<std::vector<pid_t>> children(pid_t thread) const;
  /// On a kernel without `schedstat`, made up from the clock ticks and the context switches.
  std::optional<source::RunCounts> schedstat(pid_t thread) const;

  /// The same, keeping the file open in `file` for the next call about this thread: opening is most of the
  /// cost.
  std::optional<source::RunCounts> schedstat(pid_t thread, base::Descriptor& file) const;

 private:
  std::string read(pid_t thread, std::string_view file) const;

  base::Descriptor folder_;
  /// Why the folder could not be opened.
  int error_ = errno;
};

}  // namespace threadvitals::proc
