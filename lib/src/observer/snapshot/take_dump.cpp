#include "observer/snapshot/take_dump.hpp"

#include "observer/source/live/surroundings.hpp"
#include "observer/wording/examine.hpp"

namespace threadvitals::snapshot {

model::Dump take_dump(Snapshotter& snapshotter, Request request, DumpContext context) {
  const double limit = std::chrono::duration<double>(request.exhausted_after).count();
  std::vector<model::Listener> listeners;
  if (context.listeners) listeners = context.listeners->read_for_dump(limit, request.may_linger);
  const base::Clock::time_point start = base::Clock::now();
  for (const model::Listener& listener : listeners) {
    request.clients_wait = request.clients_wait || listener.is_overdue(limit);
    request.related.insert(request.related.end(), listener.sharing_pids.begin(), listener.sharing_pids.end());
  }

  model::Snapshot snapshot = snapshotter.take(request, std::move(context.pools.pools));
  if (!context.process.empty()) snapshot.process = std::move(context.process);
  snapshot.notes.insert(snapshot.notes.end(), context.pools.notes.begin(), context.pools.notes.end());
  if (context.complete) context.complete(snapshot);
  snapshot.listeners = std::move(listeners);
  snapshot.exhausted_after_seconds = limit;
  if (context.listeners) live::add_peer_states(snapshot, start);
  if (request.clients_wait) live::add_reached_limits(snapshot);
  return wording::examine(std::move(snapshot));
}

}  // namespace threadvitals::snapshot
