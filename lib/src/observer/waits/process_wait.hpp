// Waits for other processes. Each function here knows one kind, lives in the file of its name, and returns
// nothing for a wait of another kind. To add a kind, add a function, and list it in waits.cpp.
#pragma once

#include <optional>

#include "observer/waits/scene.hpp"

namespace threadvitals::waits {

/// A thread that is blocked in `call`. Its wait has been filled in from the call, and a reader may add to it.
struct ProcessWait {
  const Scene& scene;
  source::KernelView& kernel;
  const source::SystemCall& call;
  const model::Thread& thread;
  model::Wait& wait;
  /// Whether the wait is worth a search through every process's descriptors.
  bool search_widely = false;
};

// Each returns the processes that could end the wait.
std::optional<source::Processes> read_file_lock(const ProcessWait& waiting);
std::optional<source::Processes> read_child(const ProcessWait& waiting);
std::optional<source::Processes> read_other_end(const ProcessWait& waiting);

}  // namespace threadvitals::waits
