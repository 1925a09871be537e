#include <threadvitals/detail/probe_link.hpp>

#include "core/probe/probe_thread.hpp"

namespace threadvitals::detail {

// The caller's `ProbeThread` keeps the probe's records alive. It takes no worker slot until the thread runs a
// task.
[[gnu::flatten]] std::uint64_t ProbeLink::enqueue() const noexcept {
  pool::ProbeThread* thread = pool::ProbeThread::of(id_);
  return thread != nullptr ? thread->count_queued() : 0;
}

void ProbeLink::join() const noexcept {
  if (pool::ProbeThread* thread = pool::ProbeThread::of(id_)) thread->join();
}

void ProbeLink::leave() const noexcept {
  if (pool::ProbeThread* thread = pool::ProbeThread::of(id_)) thread->leave();
}

}  // namespace threadvitals::detail
