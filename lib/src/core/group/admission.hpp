#pragma once

#include <cstdint>

#include "core/group/group_state.hpp"
#include "core/group/waiter.hpp"

namespace threadvitals::pool {

/// Accepts a group's messages, and makes producers wait for room.
class Admission {
 public:
  using Deadline = GroupLock::Deadline;

  struct Offer {
    HashedKey key;
    void* message = nullptr;
    std::uint64_t weight = 0;
  };

  struct Result {
    /// The message's number, or 0 if it was refused.
    std::uint64_t number = 0;
    ledger::RejectReason reason = ledger::RejectReason::exhausted;
  };

  explicit Admission(GroupState& state) : state_(state) {}

  // For producers. These take the lock.

  /// Returns 0, and counts nothing, unless there is room now.
  std::uint64_t accept_at_once(const Offer& offer);
  Result accept_by(const Offer& offer, Deadline deadline);

  // These wake the producers that an event concerns. The caller holds the lock.

  void announce_key_room(Mailbox& box) noexcept;
  void announce_total_room() noexcept;
  void announce_halt() noexcept;
  void announce_resume() noexcept;
  void announce_shutdown() noexcept;

 private:
  /// Waits for room in a full mailbox. The pointer is only compared, since the mailbox may have been deleted.
  using KeyRoomWaiter = Waiter<const Mailbox*>;
  /// Waits for that much weight to fit in the group.
  using TotalRoomWaiter = Waiter<std::uint64_t>;
  class RoomClaim;
  class LongWait;

  std::uint64_t weight_of(const Offer& offer) const noexcept;
  std::uint64_t accept(Mailbox* box, const Offer& offer, std::uint64_t now);
  Result wait_for_room(const Offer& offer, Deadline deadline);
  bool may_go(const TotalRoomWaiter& waiter) const noexcept;
  /// Releases the lock while it posts the event.
  void report_exhaustion(ledger::ExhaustionTrigger trigger) noexcept;

  GroupState& state_;
  /// The weight of the producers in `awaiting_total_room_`, which newcomers must leave room for.
  std::uint64_t claimed_weight_ = 0;
  KeyRoomWaiter::List awaiting_key_room_;
  TotalRoomWaiter::List awaiting_total_room_;
  Waiter<SameEvent>::List awaiting_resume_;
};

}  // namespace threadvitals::pool
