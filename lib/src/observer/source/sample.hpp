#pragma once

#include <optional>

#include "observer/model/thread.hpp"
#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::source {

/// A thread while its snapshot is being made.
struct Sample {
  model::Thread thread;
  /// Set if it was found blocked; `thread.run_count` is then as of that moment.
  std::optional<proc::SystemCall> call;
  /// It exited before it could be read.
  bool gone = false;

  /// Whether it has been blocked in `call` ever since.
  bool still_asleep(const proc::TaskFolder& tasks) const {
    // A thread that was woken keeps its count until it gets a CPU.
    if (!call || tasks.system_call(thread.id) != call) return false;
    const auto counts = tasks.schedstat(thread.id);
    return counts && counts->run_count == thread.run_count;
  }
};

}  // namespace threadvitals::source
