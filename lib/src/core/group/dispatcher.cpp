#include "core/group/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "core/threading/deadline.hpp"

namespace threadvitals::pool {

bool Dispatcher::take_batch(Lane& lane) {
  while (state_.stopping || (lane.box = state_.scheduler.next_for(lane)) == nullptr) {
    if (state_.finished) return false;
    state_.scheduler.wait_for_key(lane);
  }
  Mailbox& box = *lane.box;
  lane.run = state_.backlog.start_batch(
      box, box.retry.next_batch != 0 ? box.retry.next_batch : state_.options.max_batch);
  lane.first_number = lane.run.infos->number;
  lane.offered_through = std::exchange(
      box.offered_through, std::max(box.offered_through, lane.run.infos[lane.run.count - 1].number));
  ++state_.busy_lanes;
  admission_.announce_key_room(box);
  return true;
}

Mailbox& Dispatcher::release_batch(Lane& lane) noexcept {
  --state_.busy_lanes;
  lane.first_number = ledger::none;
  lane.deciding.store(false, std::memory_order_relaxed);
  return *std::exchange(lane.box, nullptr);
}

void Dispatcher::finish_batch(Lane& lane, BatchOutcome outcome) noexcept {
  Mailbox& box = release_batch(lane);
  if (outcome.recovery && outcome.recovery->action != Recovery::Action::skip) {
    state_.backlog.return_batch(box);
    recover(box, lane.run.count, std::move(outcome));
  } else {
    state_.backlog.finish_batch(box, outcome.weight, outcome.recovery.has_value());
    box.retry.pass(lane.run.count);
    box.resumed_early = false;
    box.queue.waiting() == 0 ? state_.backlog.make_idle(box) : state_.scheduler.make_ready(box);
    admission_.announce_total_room();
  }
  progress_.update();
}

void Dispatcher::recover(Mailbox& box, std::size_t count, BatchOutcome outcome) noexcept {
  const Recovery recovery = outcome.recovery.value_or(Recovery::halt());
  const bool resumed = std::exchange(box.resumed_early, false);
  box.retry.repeat(count);
  if (state_.stopping) {
    box.state = Mailbox::State::stopped;
  } else if (recovery.action == Recovery::Action::retry) {
    ++box.retry.throws;
    retry_after(box, recovery.delay);
  } else if (recovery.action == Recovery::Action::split) {
    box.retry.split(count);
    state_.scheduler.make_ready(box);
  } else {
    box.retry.throws = 0;
    if (resumed) return state_.scheduler.make_ready(box);
    state_.backlog.halt(box, std::move(outcome.failure), state_.account.clock().now());
    admission_.announce_halt();
  }
}

void Dispatcher::retry_after(Mailbox& box, std::chrono::duration<double> delay) noexcept {
  if (!(delay.count() > 0)) return state_.scheduler.make_ready(box);
  const auto until = static_cast<std::uint64_t>(deadline_after(delay).time_since_epoch().count());
  if (until < state_.backlog.next_delay_end()) state_.lock.wake(state_.supervisor_sleeper);
  state_.backlog.delay(box, until);
}

void Dispatcher::requeue_batch(Lane& lane) noexcept {
  Mailbox& box = release_batch(lane);
  state_.backlog.return_batch(box);
  box.resumed_early = false;
  box.retry.repeat(lane.run.count);
  // A batch that kills every thread it gets is delayed, or threads would be started as fast as possible.
  constexpr std::size_t at_once = 3;
  if (const std::size_t deaths = ++box.retry.deaths; deaths <= at_once || state_.stopping) {
    state_.scheduler.reserve_for(lane, box);
  } else {
    retry_after(box, std::chrono::milliseconds(1 << std::min<std::size_t>(deaths - at_once, 10)));
  }
}

bool Dispatcher::resume(const HashedKey& key) noexcept {
  Mailbox* const box = state_.backlog.find(key);
  if (box == nullptr || state_.stopping) return false;
  if (box->state != Mailbox::State::halted) {
    // `on_failure` may have told the caller of a halt that is yet to take effect.
    const auto decides = [box](const Lane& lane) { return lane.box == box && lane.deciding.load(); };
    return box->resumed_early = std::any_of(state_.lanes.begin(), state_.lanes.end(), decides);
  }
  state_.backlog.end_halt(*box);
  admission_.announce_resume();
  state_.scheduler.make_ready(*box);
  state_.scheduler.wake_idle_lane();
  return true;
}

}  // namespace threadvitals::pool
