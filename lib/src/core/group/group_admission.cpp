// The part of `Group` that accepts messages, and makes producers wait.
#include <algorithm>

#include "core/group/group.hpp"

namespace threadvitals::pool {
namespace {

/// No machine holds more, and sums of weights within it cannot overflow.
constexpr std::uint64_t most_total_capacity = std::uint64_t{1} << 46;

bool is_full(const Mailbox* box, const GroupOptions& options) noexcept {
  return box != nullptr && box->queue.waiting() >= options.queue_capacity;
}

}  // namespace

/// A producer's place in the line for the group's total room. Only the first in line may go, and newcomers
/// must leave room for all in line, so that light messages cannot keep a heavy one out for good.
class Group::RoomClaim : public Waiter {
 public:
  RoomClaim(Group& group, std::uint64_t weight) noexcept
      : Waiter(group.awaiting_total_room_), group_(group), weight_(weight) {
    group_.claimed_weight_ += weight_;
  }
  ~RoomClaim() {
    group_.claimed_weight_ -= weight_;
    if (previous == nullptr && next != nullptr) group_.lock_.wake(next->sleeper);
  }

  bool is_met() const noexcept {
    return previous == nullptr && group_.backlog_.weight() + weight_ <= group_.options_.total_capacity;
  }

 private:
  Group& group_;
  const std::uint64_t weight_;
};

/// Tells observers of a wait for room once it has grown long. A shorter one is back-pressure at work.
class Group::Stall {
 public:
  explicit Stall(Group& group) : group_(group), stalled_(group.account_.record().group.stalled_producers) {
    const std::chrono::nanoseconds limit = group.options_.exhausted_after;
    if (limit.count() > 0) due_ = Clock::now() + std::min<Clock::duration>(limit, std::chrono::seconds(1));
  }
  Stall(const Stall&) = delete;
  Stall& operator=(const Stall&) = delete;
  ~Stall() {
    if (counted_) stalled_.set(stalled_.get() - 1);
  }

  Deadline wake_by(Deadline deadline) const {
    return due_ && (!deadline || due_ < deadline) ? due_ : deadline;
  }

  /// True if it has released the lock meanwhile.
  bool report_if_due() noexcept {
    if (!has_passed(due_)) return false;
    if (!std::exchange(counted_, true)) stalled_.bump();
    due_ = Clock::now() + std::chrono::seconds(10);
    group_.report_exhaustion(ledger::ExhaustionTrigger::blocked);
    return true;
  }

 private:
  Group& group_;
  ledger::Word& stalled_;
  Deadline due_;
  bool counted_ = false;
};

/// A message that is heavier than the whole group's room takes all of it, rather than never fitting.
inline std::uint64_t Group::weight_of(const Offer& offer) const noexcept {
  if (options_.total_capacity > most_total_capacity) return 0;
  return std::clamp<std::uint64_t>(offer.weight, 1, options_.total_capacity);
}

inline std::uint64_t Group::accept(Mailbox* box, const Offer& offer, std::uint64_t now) {
  // The key may be a view into the message, so it is copied before that is moved.
  if (box == nullptr) box = &backlog_.open(offer.key);
  const std::uint64_t number = backlog_.append(*box, offer.message, weight_of(offer), now);
  if (box->state == Mailbox::State::idle) {
    scheduler_.make_ready(*box);
    scheduler_.wake_idle_lane();
  }
  return number;
}

std::uint64_t Group::accept_at_once(const Offer& offer) {
  const std::uint64_t now = account_.clock().now();
  const std::lock_guard lock(lock_);
  Mailbox* const box = backlog_.find(offer.key);
  if (closed_ || is_full(box, options_) ||
      backlog_.weight() + claimed_weight_ + weight_of(offer) > options_.total_capacity) {
    return 0;
  }
  return accept(box, offer, now);
}

Group::Admission Group::wait_for_room(const Offer& offer, Deadline deadline) {
  const std::uint64_t weight = weight_of(offer);
  std::optional<RoomClaim> claim;
  for (Stall stall(*this); !closed_;) {
    Mailbox* const box = backlog_.find(offer.key);
    const bool full = is_full(box, options_);
    // It cannot fit until a key is resumed, and its claim would stop all the other keys meanwhile.
    const bool needs_resume = backlog_.halted_weight() + weight > options_.total_capacity;
    if (full || needs_resume) {
      claim.reset();
    } else if (claim ? claim->is_met()
                     : backlog_.weight() + claimed_weight_ + weight <= options_.total_capacity) {
      return {accept(box, offer, account_.clock().now())};
    }
    if (has_passed(deadline)) return {};
    // Before a report releases the lock, or a newcomer could pass it.
    if (!full && !needs_resume && !claim) claim.emplace(*this, weight);
    if (stall.report_if_due()) continue;

    if (claim) {
      lock_.sleep(claim->sleeper, stall.wake_by(deadline));
    } else if (full) {
      Waiter waiter(awaiting_key_room_);
      waiter.full = box;
      box->has_blocked_producers = true;
      lock_.sleep(waiter.sleeper, stall.wake_by(deadline));
    } else {
      Waiter waiter(awaiting_resume_);
      lock_.sleep(waiter.sleeper, stall.wake_by(deadline));
    }
  }
  return {.reason = ledger::RejectReason::shutdown};
}

Group::Admission Group::accept_by(const Offer& offer, Deadline deadline) {
  const std::lock_guard lock(lock_);
  const Admission admission = wait_for_room(offer, deadline);
  if (admission.number != 0) return admission;
  account_.count_rejection(admission.reason);
  if (admission.reason == ledger::RejectReason::exhausted)
    report_exhaustion(ledger::ExhaustionTrigger::rejected);
  return admission;
}

/// Releases the lock while it posts.
void Group::report_exhaustion(ledger::ExhaustionTrigger trigger) noexcept try {
  if (!account_.exhaustion_due()) return;
  const ledger::Counts counts = account_.counts();
  std::vector<ledger::WorkerReading> workers = account_.busy_workers();
  const GroupLock::Released released(lock_);
  account_.post_exhaustion(trigger, counts, std::move(workers));
} catch (const std::bad_alloc&) {
  // The counters tell of it all the same.
}

void Group::announce_key_room(Mailbox& box) noexcept {
  if (!box.has_blocked_producers || is_full(&box, options_)) return;
  box.has_blocked_producers = false;
  for (Waiter* waiter = awaiting_key_room_.front(); waiter != nullptr; waiter = waiter->next) {
    if (waiter->full == &box) lock_.wake(waiter->sleeper);
  }
}

void Group::announce_total_room() noexcept {
  auto* const first = static_cast<RoomClaim*>(awaiting_total_room_.front());
  if (first != nullptr && first->is_met()) lock_.wake(first->sleeper);
}

}  // namespace threadvitals::pool
