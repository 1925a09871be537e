#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"
#include "observer/snapshot/request.hpp"
#include "observer/source/process_source.hpp"
#include "observer/symbols/shared_tables.hpp"

namespace threadvitals::snapshot {

struct SnapshotterOptions {
  /// The live process to read, and the signal for its running threads if it is this one: see `live::opener`.
  pid_t pid = 0;
  std::optional<int> signal;
  /// Searched for separate debug files, before the system's folder.
  std::vector<std::string> debug_directories;
  /// If set, this is read in place of the live process.
  source::SourceOpener source;
  /// Set it if other processes are read too.
  std::shared_ptr<symbols::SharedTables> shared;
};

/// Takes snapshots of one process, and keeps what makes the next one cheap.
class Snapshotter {
 public:
  explicit Snapshotter(SnapshotterOptions options);
  ~Snapshotter();

  /// Shows each worker of `pools` with its pool and task.
  ///
  /// What cannot be read is marked, and explained in the notes. Throws std::runtime_error, naming the
  /// cause and the next step, only if there is nothing to show: no such process, a zombie.
  /// Any thread may call this; calls take turns.
  model::Snapshot take(const Request& request, std::vector<model::Pool> pools);

  /// Frees what makes the next snapshot cheap.
  void forget_modules();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace threadvitals::snapshot
