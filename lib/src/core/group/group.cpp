#include "core/group/group.hpp"

#include <pthread.h>

#include <mutex>
#include <system_error>
#include <utility>

#include "core/reporting/label.hpp"
#include "core/reporting/log.hpp"
#include "core/reporting/stats.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {

Group::Group(GroupOptions options, std::unique_ptr<detail::GroupClient> client)
    : state_(std::move(options), std::move(client)) {
  warn_if_ledger_is_private();
}

void Group::start() {
  const ledger::Uncancellable uncancellable;
  int error = 0;
  for (Lane& lane : state_.lanes) {
    std::unique_lock lock(state_.lock);
    if ((error = lane_threads_.start(lane)) != 0) break;
    lock.unlock();
    // It names itself too, but may not have run yet when the constructor returns.
    if (lane.thread) ::pthread_setname_np(*lane.thread, lane.thread_name.c_str());
  }
  if (error == 0 && (error = supervisor_.start(shared_from_this())) == 0) return;
  shutdown();
  lane_threads_.join();
  throw std::system_error(error, std::generic_category(),
                          "threadvitals: group " + one_line(state_.account.name()) + " cannot start its " +
                              std::to_string(state_.lanes.size() + 1) + " threads");
}

void Group::pin(std::string_view key, std::size_t lane) {
  const HashedKey hashed(key);
  const std::lock_guard lock(state_.lock);
  Mailbox* const box = state_.backlog.find(hashed);
  if (!state_.stopping)
    state_.scheduler.pin(box != nullptr ? *box : state_.backlog.open(hashed), state_.lanes[lane]);
}

bool Group::flush(std::optional<std::string_view> key, GroupLock::Deadline deadline) {
  const auto self = shared_from_this();
  const std::lock_guard lock(state_.lock);
  return progress_.flush(key, deadline);
}

std::uint64_t Group::completed_through() {
  const std::lock_guard lock(state_.lock);
  return progress_.first_unfinished() - 1;
}

std::vector<std::string> Group::halted_keys() {
  const std::lock_guard lock(state_.lock);
  return state_.backlog.halted_keys();
}

bool Group::resume(std::string_view key) {
  const HashedKey hashed(key);
  const std::lock_guard lock(state_.lock);
  return dispatcher_.resume(hashed);
}

PoolStats Group::stats() {
  const std::lock_guard lock(state_.lock);
  PoolStats stats = stats_of(ledger::count(state_.account.record(), {}, state_.account.clock().now()));
  stats.active = state_.account.record().group.in_handlers.get();
  return stats;
}

OpenWork Group::drain_step() {
  const PoolStats now = stats();
  return {state_.account.name(), now.submitted, now.active, now.queued};
}

void Group::close() noexcept {
  if (!std::exchange(state_.closed, true)) {
    state_.account.record().state.set(static_cast<std::uint64_t>(ledger::PoolState::shutting_down));
    admission_.announce_shutdown();
  }
  progress_.update();
}

void Group::shutdown() {
  const std::lock_guard lock(state_.lock);
  close();
}

void Group::shutdown_now(void* lists, GroupClock::time_point deadline) {
  const auto self = shared_from_this();
  const std::lock_guard lock(state_.lock);
  state_.stopping = true;
  close();
  progress_.await_handlers(is_current() ? 1 : 0, deadline);
  state_.backlog.hand_back(lists);
}

bool Group::await_termination(GroupClock::time_point deadline) {
  const auto self = shared_from_this();
  const std::lock_guard lock(state_.lock);
  return progress_.await_termination(deadline);
}

void Group::drain_and_join() noexcept {
  const ledger::Uncancellable uncancellable;
  {
    const std::lock_guard lock(state_.lock);
    supervisor_.abandon(!is_current());
    close();
  }
  supervisor_.release();
}

}  // namespace threadvitals::pool
