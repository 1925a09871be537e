// The part of `Group` that its owner steers: its start, its progress and its end.
#include "core/group/group.hpp"

#include <algorithm>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "core/reporting/death_report.hpp"
#include "core/reporting/label.hpp"
#include "core/reporting/log.hpp"
#include "core/reporting/stats.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {

Group::Group(GroupOptions options, std::unique_ptr<detail::GroupClient> client)
    : options_(std::move(options)),
      client_(std::move(client)),
      account_({.name = options_.name,
                .kind = ledger::PoolKind::group,
                .core_threads = options_.lanes,
                .max_threads = options_.lanes,
                .queue_capacity = options_.total_capacity,
                .stuck_after = options_.stuck_after,
                .exhausted_after = options_.exhausted_after,
                .key_capacity = options_.queue_capacity}),
      lock_(account_.clock()),
      backlog_(account_, *client_),
      lanes_(options_.lanes),
      scheduler_(lanes_, options_.assignment, lock_) {
  warn_if_ledger_is_private();
  ::pthread_sigmask(SIG_SETMASK, nullptr, &signal_mask_);
  for (std::size_t number = 0; number < lanes_.size(); ++number) {
    lanes_[number].group = this;
    lanes_[number].number = number;
    lanes_[number].thread_name = thread_name(account_.name(), number + 1);
  }
}

void Group::start() {
  const ledger::Uncancellable uncancellable;
  int error = 0;
  for (Lane& lane : lanes_) {
    std::unique_lock lock(lock_);
    if ((error = start_lane(lane)) != 0) break;
    lock.unlock();
    // It names itself too, but may not have run yet when the constructor returns.
    if (lane.thread) ::pthread_setname_np(*lane.thread, lane.thread_name.c_str());
  }
  if (error == 0 && (error = start_supervisor()) == 0) return;
  shutdown();
  join_lanes();
  throw std::system_error(error, std::generic_category(),
                          "threadvitals: group " + one_line(account_.name()) + " cannot start its " +
                              std::to_string(lanes_.size() + 1) + " threads");
}

void Group::pin(std::string_view key, std::size_t lane) {
  const HashedKey hashed(key);
  const std::lock_guard lock(lock_);
  Mailbox* const box = backlog_.find(hashed);
  if (!stopping_) scheduler_.pin(box != nullptr ? *box : backlog_.open(hashed), lanes_[lane]);
}

std::uint64_t Group::first_in_hand() const noexcept {
  std::uint64_t first = ledger::none;
  if (busy_lanes_ == 0) return first;
  for (const Lane& lane : lanes_) first = std::min(first, lane.first_number);
  return first;
}

std::uint64_t Group::first_unfinished() const noexcept {
  return std::min(
      {first_in_hand(), backlog_.first_runnable(), backlog_.first_left_behind(), backlog_.last_number() + 1});
}

std::uint64_t Group::completed_through() {
  const std::lock_guard lock(lock_);
  return first_unfinished() - 1;
}

std::optional<bool> Group::flush_result(const Waiter& flush) const noexcept {
  if (!flush.key) {
    if ((!stopping_ && backlog_.first_runnable() <= flush.number) || first_in_hand() <= flush.number)
      return {};
    return first_unfinished() > flush.number;
  }
  const Mailbox* const box = backlog_.find(*flush.key);
  if (box == nullptr) return true;
  const bool running = box->queue.lent() > 0;
  if ((!running && box->queue.waiting() == 0) || box->queue.first_unfinished().number > flush.number) {
    return box->first_handed_back > flush.number;
  }
  if (box->state == Mailbox::State::halted || (stopping_ && !running)) return false;
  return {};
}

bool Group::flush(std::optional<std::string_view> key, Deadline deadline) {
  const auto self = shared_from_this();
  const std::lock_guard lock(lock_);
  Waiter flush(flushing_);
  flush.number = backlog_.last_number();
  if (key) flush.key.emplace(*key);
  for (;;) {
    if (const std::optional<bool> result = flush_result(flush)) return *result;
    if (has_passed(deadline)) return false;
    lock_.sleep(flush.sleeper, deadline);
  }
}

std::vector<std::string> Group::halted_keys() {
  const std::lock_guard lock(lock_);
  return backlog_.halted_keys();
}

bool Group::resume(std::string_view key) {
  const HashedKey hashed(key);
  const std::lock_guard lock(lock_);
  Mailbox* const box = backlog_.find(hashed);
  if (box == nullptr || stopping_) return false;
  if (box->state != Mailbox::State::halted) {
    // `on_failure` may have told the caller of a halt that is yet to take effect.
    const auto decides = [box](const Lane& lane) { return lane.box == box && lane.deciding.load(); };
    return box->resumed_early = std::any_of(lanes_.begin(), lanes_.end(), decides);
  }
  backlog_.end_halt(*box);
  wake_all(awaiting_resume_);
  scheduler_.make_ready(*box);
  scheduler_.wake_idle_lane();
  return true;
}

void Group::wake_all(const IntrusiveList<Waiter>& waiters) noexcept {
  for (Waiter* waiter = waiters.front(); waiter != nullptr; waiter = waiter->next)
    lock_.wake(waiter->sleeper);
}

void Group::note_progress() noexcept {
  if (closed_ && !finished_ && busy_lanes_ == 0 && (stopping_ || backlog_.first_runnable() == ledger::none)) {
    stopping_ = finished_ = true;
    scheduler_.wake_all();
    lock_.wake(supervisor_sleeper_);
  }
  if (stopping_) wake_all(awaiting_end_);
  for (Waiter* flush = flushing_.front(); flush != nullptr; flush = flush->next) {
    if (flush_result(*flush).has_value()) lock_.wake(flush->sleeper);
  }
}

void Group::close() noexcept {
  if (!std::exchange(closed_, true)) {
    account_.record().state.set(static_cast<std::uint64_t>(ledger::PoolState::shutting_down));
    wake_all(awaiting_key_room_);
    wake_all(awaiting_total_room_);
    wake_all(awaiting_resume_);
  }
  note_progress();
}

void Group::shutdown() {
  const std::lock_guard lock(lock_);
  close();
}

void Group::shutdown_now(void* lists, Clock::time_point deadline) {
  const auto self = shared_from_this();
  const std::lock_guard lock(lock_);
  stopping_ = true;
  close();
  Waiter waiter(awaiting_end_);
  while (busy_lanes_ > (is_current() ? 1 : 0) && !has_passed(deadline)) lock_.sleep(waiter.sleeper, deadline);
  backlog_.hand_back(lists);
}

bool Group::await_termination(Clock::time_point deadline) {
  const auto self = shared_from_this();
  const std::lock_guard lock(lock_);
  Waiter waiter(awaiting_end_);
  while (ledger::PoolState{account_.record().state.get()} != ledger::PoolState::terminated) {
    if (has_passed(deadline)) return false;
    lock_.sleep(waiter.sleeper, deadline);
  }
  return true;
}

void Group::drain_and_join() noexcept {
  const ledger::Uncancellable uncancellable;
  const bool waits = !is_current();
  {
    const std::lock_guard lock(lock_);
    abandoned_ = true;
    detached_ = !waits;
    close();
  }
  if (!waits) {
    ::pthread_detach(supervisor_);
    return;
  }
  ::pthread_join(supervisor_, nullptr);
  report_leftovers();
}

void Group::report_leftovers() noexcept {
  std::unique_lock lock(lock_);
  const std::uint64_t left = account_.record().group.queued.get();
  account_.close();
  lock.unlock();
  if (left > 0) report_dropped_messages(account_.name(), left);
}

PoolStats Group::stats() {
  const std::lock_guard lock(lock_);
  PoolStats stats = stats_of(ledger::count(account_.record(), {}, account_.clock().now()));
  stats.active = account_.record().group.in_handlers.get();
  return stats;
}

}  // namespace threadvitals::pool
