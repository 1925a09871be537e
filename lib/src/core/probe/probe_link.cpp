#include <threadvitals/detail/probe_link.hpp>

#include "core/probe/member.hpp"

namespace threadvitals::detail {

// The calling thread's member keeps the probe's records alive. It takes no seat until the thread works.
[[gnu::flatten]] std::uint64_t ProbeLink::enqueue() const noexcept {
  pool::Member* member = pool::Member::of(id_);
  return member != nullptr ? member->count_queued() : 0;
}

void ProbeLink::join() const noexcept {
  if (pool::Member* member = pool::Member::of(id_)) member->join();
}

void ProbeLink::leave() const noexcept {
  if (pool::Member* member = pool::Member::of(id_)) member->leave();
}

}  // namespace threadvitals::detail
