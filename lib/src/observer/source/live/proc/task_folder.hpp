#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "observer/base/descriptor.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::proc {

/// /proc/PID/task, held open: look-ups are shorter, and a later process with the same id is never read.
///
/// Each member returns nothing if the thread is gone or its file may not be read, with the reason in `errno`.
class TaskFolder {
 public:
  explicit TaskFolder(pid_t process);

  std::optional<Stat> stat(pid_t thread) const { return parse_stat(read(thread, "stat")); }
  std::optional<Status> status(pid_t thread) const { return parse_status(read(thread, "status")); }
  std::optional<SystemCall> system_call(pid_t thread) const {
    return parse_system_call(read(thread, "syscall"));
  }

  /// On a kernel without `schedstat`, made up from the clock ticks and the context switches.
  std::optional<Schedstat> schedstat(pid_t thread) const;

  /// The same, keeping the file open in `file` for the next call about this thread: opening is most of the
  /// cost.
  std::optional<Schedstat> schedstat(pid_t thread, base::Descriptor& file) const;

 private:
  std::string read(pid_t thread, std::string_view file) const;

  base::Descriptor folder_;
};

}  // namespace threadvitals::proc
