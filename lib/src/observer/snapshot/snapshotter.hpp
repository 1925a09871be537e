#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::snapshot {

struct SnapshotterOptions {
  /// This process's own id, or 0, selects the signal for running threads; any other selects ptrace.
  pid_t pid = 0;
  /// In-process only. Nothing picks an unused real-time signal; 0 sends none.
  std::optional<int> signal;
  /// Searched for separate debug files, before the system's folder.
  std::vector<std::string> debug_directories;
};

struct Request {
  /// Files, lines and inlined frames, which cost time and memory.
  bool lines = false;
  /// May interrupt blocked threads whose stacks are otherwise incomplete or unreadable, and interrupts
  /// running ones at once, without first waiting to see whether they block.
  bool thorough = false;
  /// False leaves running threads alone, with no stacks: a scan that disturbs nothing.
  bool running_threads = true;
  /// Copies this pool's workers before the other threads.
  std::string first_pool;
  /// Only these threads, by the observer's ids; empty means all.
  std::vector<int> only_threads;
  /// For all threads together; those not reached by then are marked.
  std::chrono::milliseconds deadline{2000};
};

/// Takes snapshots of one process, and keeps what makes the next one cheap.
class Snapshotter {
 public:
  explicit Snapshotter(SnapshotterOptions options);
  ~Snapshotter();

  /// Fills in everything but `process`, and shows each worker of `pools` with its pool and task.
  ///
  /// What cannot be read is marked, and explained in the notes. Throws std::runtime_error, naming the
  /// cause and the next step, only if there is nothing to show: no such process, a zombie.
  /// Any thread may call this; calls take turns.
  model::Snapshot take(const Request& request, std::vector<model::Pool> pools);

  /// The threads that seem to wait for a lock or a join with a known owner, at one read of /proc per
  /// thread and no stacks. Give them to `take` as `only_threads` to find out; any thread in a deadlock is
  /// among them. Throws as `take` does. Any thread may call this, even during a `take`.
  std::vector<int> threads_waiting_for_owners() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace threadvitals::snapshot
