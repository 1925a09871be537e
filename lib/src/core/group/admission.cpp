#include "core/group/admission.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <new>
#include <optional>
#include <utility>
#include <vector>

namespace threadvitals::pool {
namespace {

/// No machine holds more, and sums of weights within it cannot overflow.
constexpr std::uint64_t most_total_capacity = std::uint64_t{1} << 46;

bool is_full(const Mailbox* box, const GroupOptions& options) noexcept {
  return box != nullptr && box->queue.waiting() >= options.queue_capacity;
}

}  // namespace

/// A producer's place in the list of those that wait for the group's total room. Only the first may go, and
/// newcomers must leave room for all in the list, so that light messages cannot keep a heavy one out for
/// good.
class Admission::RoomClaim : public TotalRoomWaiter {
 public:
  RoomClaim(Admission& admission, std::uint64_t weight) noexcept
      : TotalRoomWaiter(admission.awaiting_total_room_, weight), admission_(admission) {
    admission_.claimed_weight_ += awaited;
  }
  ~RoomClaim() {
    admission_.claimed_weight_ -= awaited;
    if (previous == nullptr && next != nullptr) admission_.state_.lock.wake(next->sleeper);
  }

 private:
  Admission& admission_;
};

/// Tells observers of a wait for room once it has grown long. A shorter one is back-pressure at work.
class Admission::LongWait {
 public:
  explicit LongWait(Admission& admission)
      : admission_(admission), stalled_(admission.state_.account.record().group.stalled_producers) {
    const std::chrono::nanoseconds limit = admission.state_.options.exhausted_after;
    if (limit.count() > 0)
      due_ = GroupClock::now() + std::min<GroupClock::duration>(limit, std::chrono::seconds(1));
  }
  LongWait(const LongWait&) = delete;
  LongWait& operator=(const LongWait&) = delete;
  ~LongWait() {
    if (counted_) stalled_.set(stalled_.get() - 1);
  }

  Deadline wake_by(Deadline deadline) const {
    return due_ && (!deadline || due_ < deadline) ? due_ : deadline;
  }

  /// True if it has released the lock meanwhile.
  bool report_if_due() noexcept {
    if (!has_passed(due_)) return false;
    if (!std::exchange(counted_, true)) stalled_.bump();
    due_ = GroupClock::now() + std::chrono::seconds(10);
    admission_.report_exhaustion(ledger::ExhaustionTrigger::blocked);
    return true;
  }

 private:
  Admission& admission_;
  ledger::Word& stalled_;
  Deadline due_;
  bool counted_ = false;
};

/// A message that is heavier than the whole group's room takes all of it, rather than never fitting.
inline std::uint64_t Admission::weight_of(const Offer& offer) const noexcept {
  if (state_.options.total_capacity > most_total_capacity) return 0;
  return std::clamp<std::uint64_t>(offer.weight, 1, state_.options.total_capacity);
}

inline std::uint64_t Admission::accept(Mailbox* box, const Offer& offer, std::uint64_t now) {
  // The key may be a view into the message, so it is copied before that is moved.
  if (box == nullptr) box = &state_.backlog.open(offer.key);
  const std::uint64_t number = state_.backlog.append(*box, offer.message, weight_of(offer), now);
  if (box->state == Mailbox::State::idle) {
    state_.scheduler.make_ready(*box);
    state_.scheduler.wake_idle_lane();
  }
  return number;
}

std::uint64_t Admission::accept_at_once(const Offer& offer) {
  const std::uint64_t now = state_.account.clock().now();
  const std::lock_guard lock(state_.lock);
  Mailbox* const box = state_.backlog.find(offer.key);
  if (state_.closed || is_full(box, state_.options) ||
      state_.backlog.weight() + claimed_weight_ + weight_of(offer) > state_.options.total_capacity) {
    return 0;
  }
  return accept(box, offer, now);
}

bool Admission::may_go(const TotalRoomWaiter& waiter) const noexcept {
  return waiter.previous == nullptr &&
         state_.backlog.weight() + waiter.awaited <= state_.options.total_capacity;
}

Admission::Result Admission::wait_for_room(const Offer& offer, Deadline deadline) {
  const std::uint64_t weight = weight_of(offer);
  std::optional<RoomClaim> claim;
  for (LongWait wait(*this); !state_.closed;) {
    Mailbox* const box = state_.backlog.find(offer.key);
    const bool full = is_full(box, state_.options);
    // It cannot fit until a key is resumed, and its claim would stop all the other keys meanwhile.
    const bool needs_resume = state_.backlog.halted_weight() + weight > state_.options.total_capacity;
    if (full || needs_resume) {
      claim.reset();
    } else if (claim ? may_go(*claim)
                     : state_.backlog.weight() + claimed_weight_ + weight <= state_.options.total_capacity) {
      return {accept(box, offer, state_.account.clock().now())};
    }
    if (has_passed(deadline)) return {};
    // The claim is made before a report releases the lock, or a newcomer could pass this producer.
    if (!full && !needs_resume && !claim) claim.emplace(*this, weight);
    if (wait.report_if_due()) continue;

    if (claim) {
      state_.lock.sleep(claim->sleeper, wait.wake_by(deadline));
    } else if (full) {
      KeyRoomWaiter waiter(awaiting_key_room_, box);
      box->has_blocked_producers = true;
      state_.lock.sleep(waiter.sleeper, wait.wake_by(deadline));
    } else {
      Waiter<SameEvent> waiter(awaiting_resume_);
      state_.lock.sleep(waiter.sleeper, wait.wake_by(deadline));
    }
  }
  return {.reason = ledger::RejectReason::shutdown};
}

Admission::Result Admission::accept_by(const Offer& offer, Deadline deadline) {
  const std::lock_guard lock(state_.lock);
  const Result result = wait_for_room(offer, deadline);
  if (result.number != 0) return result;
  state_.account.count_rejection(result.reason);
  if (result.reason == ledger::RejectReason::exhausted)
    report_exhaustion(ledger::ExhaustionTrigger::rejected);
  return result;
}

void Admission::report_exhaustion(ledger::ExhaustionTrigger trigger) noexcept try {
  if (!state_.account.exhaustion_due()) return;
  const ledger::Counts counts = state_.account.counts();
  std::vector<ledger::WorkerReading> workers = state_.account.busy_workers();
  const GroupLock::Released released(state_.lock);
  state_.account.post_exhaustion(trigger, counts, std::move(workers));
} catch (const std::bad_alloc&) {
  // The counters still show it.
}

void Admission::announce_key_room(Mailbox& box) noexcept {
  if (!box.has_blocked_producers || is_full(&box, state_.options)) return;
  box.has_blocked_producers = false;
  for (KeyRoomWaiter* waiter = awaiting_key_room_.front(); waiter != nullptr; waiter = waiter->next) {
    if (waiter->awaited == &box) state_.lock.wake(waiter->sleeper);
  }
}

void Admission::announce_total_room() noexcept {
  TotalRoomWaiter* const first = awaiting_total_room_.front();
  if (first != nullptr && may_go(*first)) state_.lock.wake(first->sleeper);
}

// A halted key keeps its weight, so a claim may no longer be able to fit, and must then step aside.
void Admission::announce_halt() noexcept { wake_all(state_.lock, awaiting_total_room_); }

void Admission::announce_resume() noexcept { wake_all(state_.lock, awaiting_resume_); }

void Admission::announce_shutdown() noexcept {
  wake_all(state_.lock, awaiting_key_room_);
  wake_all(state_.lock, awaiting_total_room_);
  wake_all(state_.lock, awaiting_resume_);
}

}  // namespace threadvitals::pool
