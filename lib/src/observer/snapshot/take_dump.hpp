#pragma once

#include <string>

#include "observer/model/dump.hpp"
#include "observer/snapshot/pools/pool_source.hpp"
#include "observer/snapshot/snapshotter.hpp"
#include "observer/source/live/listeners.hpp"

namespace threadvitals::snapshot {

/// What the caller knows of a process beyond what its source tells.
struct DumpContext {
  /// The name that it goes by. If this is empty, it has the kernel's.
  std::string process;
  /// Read just before the call.
  PoolSource::Reading pools;
  /// If set, adds to the snapshot before it is examined.
  std::function<void(model::Snapshot&)> complete;
  /// Null for a core file, and where only some threads matter.
  std::shared_ptr<live::Listeners> listeners;
};

/// The one way to a dump, for `Monitor`, `dump_threads` and the agent, of a live process or a core file.
/// Throws as `Snapshotter::take` does.
model::Dump take_dump(Snapshotter& snapshotter, Request request, DumpContext context);

}  // namespace threadvitals::snapshot
