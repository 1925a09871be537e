// Whose code a frame is. Every list of names is in this file's source.
#pragma once

#include <string>
#include <unordered_map>

#include "observer/model/snapshot.hpp"

namespace threadvitals::classify {

/// A frame's short name if it is the application's. Empty if it is a runtime's, an executor's or ours.
std::string application_name(const model::Snapshot& snapshot, const model::Frame& frame);

inline bool is_application_frame(const model::Snapshot& snapshot, const model::Frame& frame) {
  return !application_name(snapshot, frame).empty();
}

/// What the name of each function says, worked out once for all the frames that have it.
class FunctionNames {
 public:
  struct Entry {
    std::string short_name;
    /// By its name alone. It may also lie in a runtime's module.
    bool is_runtime = false;
  };

  const Entry& of(const model::Frame& frame);

 private:
  std::unordered_map<std::string, Entry> entries_;
};

/// Whether it is in a library that the system provides, such as libcurl, or in an installed Python
/// package, rather than in the program's own code.
bool is_in_system_library(const model::Snapshot& snapshot, const model::Frame& frame);

/// Whether a Python frame is in Python's standard library.
bool is_in_python_library(const model::Frame& frame);

/// Whether it is a worker of a `ThreadPoolExecutor` that waits for a task.
bool is_free_python_worker(const model::Thread& thread);

/// Whether it polls deep within musl. That is its resolver, whose socket has no peer and so looks like a
/// server's.
bool awaits_musl_resolver(const model::Thread& thread);

/// Whether it is a call of the C library that says more than the system call under it does.
bool is_well_known_call(const model::Snapshot& snapshot, const model::Frame& frame);

/// Whether it is part of taking a lock, as `Mutex::Lock` and `uwsgi_lock_fast` are.
bool is_lock_function(const model::Frame& frame);

/// A runtime whose program does not show in the stacks.
enum class Runtime { none, jvm, python, node, go };
Runtime runtime_of(const model::Snapshot& snapshot);

}  // namespace threadvitals::classify
