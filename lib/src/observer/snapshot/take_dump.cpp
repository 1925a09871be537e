#include "observer/snapshot/take_dump.hpp"

#include "observer/wording/examine.hpp"

namespace threadvitals::snapshot {

model::Dump take_dump(Snapshotter& snapshotter, const Request& request, DumpContext context) {
  model::Snapshot snapshot = snapshotter.take(request, std::move(context.pools.pools));
  if (!context.process.empty()) snapshot.process = std::move(context.process);
  snapshot.notes.insert(snapshot.notes.end(), context.pools.notes.begin(), context.pools.notes.end());
  if (context.complete) context.complete(snapshot);
  return wording::examine(std::move(snapshot));
}

}  // namespace threadvitals::snapshot
