#include "core/group/progress.hpp"

#include <algorithm>

namespace threadvitals::pool {

std::uint64_t Progress::first_in_handlers() const noexcept {
  std::uint64_t first = ledger::none;
  if (state_.busy_lanes == 0) return first;
  for (const Lane& lane : state_.lanes) first = std::min(first, lane.first_number);
  return first;
}

std::uint64_t Progress::first_unfinished() const noexcept {
  return std::min({first_in_handlers(), state_.backlog.first_runnable(), state_.backlog.first_left_behind(),
                   state_.backlog.last_number() + 1});
}

std::optional<bool> Progress::flush_result(const Flush& flush) const noexcept {
  if (!flush.key) {
    if ((!state_.stopping && state_.backlog.first_runnable() <= flush.number) ||
        first_in_handlers() <= flush.number)
      return {};
    return first_unfinished() > flush.number;
  }
  const Mailbox* const box = state_.backlog.find(*flush.key);
  if (box == nullptr) return true;
  const bool running = box->queue.lent() > 0;
  if ((!running && box->queue.waiting() == 0) || box->queue.first_unfinished().number > flush.number) {
    return box->first_handed_back > flush.number;
  }
  if (box->state == Mailbox::State::halted || (state_.stopping && !running)) return false;
  return {};
}

bool Progress::flush(std::optional<std::string_view> key, GroupLock::Deadline deadline) {
  Waiter<Flush> waiter(flushing_, {state_.backlog.last_number(), std::optional<HashedKey>(key)});
  for (;;) {
    if (const std::optional<bool> result = flush_result(waiter.awaited)) return *result;
    if (has_passed(deadline)) return false;
    state_.lock.sleep(waiter.sleeper, deadline);
  }
}

void Progress::await_handlers(std::size_t still_busy, GroupClock::time_point deadline) {
  Waiter<SameEvent> waiter(awaiting_end_);
  while (state_.busy_lanes > still_busy && !has_passed(deadline)) state_.lock.sleep(waiter.sleeper, deadline);
}

bool Progress::await_termination(GroupClock::time_point deadline) {
  Waiter<SameEvent> waiter(awaiting_end_);
  while (ledger::PoolState{state_.account.record().state.get()} != ledger::PoolState::terminated) {
    if (has_passed(deadline)) return false;
    state_.lock.sleep(waiter.sleeper, deadline);
  }
  return true;
}

void Progress::update() noexcept {
  if (state_.closed && !state_.finished && state_.busy_lanes == 0 &&
      (state_.stopping || state_.backlog.first_runnable() == ledger::none)) {
    state_.stopping = state_.finished = true;
    state_.scheduler.wake_all();
    state_.lock.wake(state_.supervisor_sleeper);
  }
  if (state_.stopping) wake_all(state_.lock, awaiting_end_);
  for (Waiter<Flush>* flush = flushing_.front(); flush != nullptr; flush = flush->next) {
    if (flush_result(flush->awaited).has_value()) state_.lock.wake(flush->sleeper);
  }
}

void Progress::mark_terminated() noexcept {
  state_.account.record().state.set(static_cast<std::uint64_t>(ledger::PoolState::terminated));
  wake_all(state_.lock, awaiting_end_);
}

}  // namespace threadvitals::pool
