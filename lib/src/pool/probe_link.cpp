#include <threadvitals/detail/probe_link.hpp>

#include "pool/member.hpp"

namespace threadvitals::detail {

// The calling thread's member keeps the probe's records alive. It takes no seat until the thread works.
[[gnu::flatten]] Ticket ProbeLink::enqueue(std::string_view label) const {
  Ticket ticket(id_, label, 0);
  if (pool::Member* member = pool::Member::of(id_)) ticket.enqueue(member->count_queued());
  return ticket;
}

void ProbeLink::join() const noexcept {
  if (pool::Member* member = pool::Member::of(id_)) member->join();
}

void ProbeLink::leave() const noexcept {
  if (pool::Member* member = pool::Member::of(id_)) member->leave();
}

}  // namespace threadvitals::detail
