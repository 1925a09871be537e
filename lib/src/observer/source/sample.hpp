#pragma once

#include <optional>

#include "observer/model/thread.hpp"
#include "observer/source/interpreted_stack.hpp"
#include "observer/source/thread_facts.hpp"

namespace threadvitals::source {

/// A thread while its snapshot is being made.
struct Sample {
  model::Thread thread;
  /// Set if it was found blocked. `thread.run_count` is then as of that moment.
  std::optional<SystemCall> call;
  /// It exited before it could be read.
  bool gone = false;
  /// It may be waiting, but for what could not be read.
  bool unread = false;
  /// It is blocked, and the kernel has forgotten since when.
  bool undated = false;
  /// They join the thread's frames last, so that waits are read from native frames alone.
  InterpretedStack interpreted;
};

}  // namespace threadvitals::source
