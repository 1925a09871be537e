// The part of `Group` that runs on its supervisor's thread, which calls none of the application's handlers:
// it ends delays, replaces lanes, and joins them.
#include <algorithm>
#include <cerrno>
#include <new>

#include "core/group/group.hpp"
#include "core/group/thread_start.hpp"
#include "core/threading/deadline.hpp"

namespace threadvitals::pool {

int Group::start_supervisor() noexcept {
  using Share = std::shared_ptr<Group>;
  const auto main = [](void* argument) -> void* {
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    ::pthread_setname_np(::pthread_self(), "tv-supervisor");
    const std::unique_ptr<Share> group(static_cast<Share*>(argument));
    (*group)->supervise();
    return nullptr;
  };
  auto* const share = new (std::nothrow) Share(shared_from_this());
  const int error = share == nullptr ? ENOMEM : start_masked_thread(supervisor_, 0, main, share);
  if (error != 0) delete share;
  return error;
}

void Group::supervise() noexcept {
  std::unique_lock lock(lock_);
  for (Clock::time_point next_check = deadline_after(options_.check_interval); !finished_;) {
    const Clock::time_point now = Clock::now();
    if (now >= next_check) {
      check_lanes();
      next_check = deadline_after(options_.check_interval);
    }
    const Clock::time_point next_attempt = revive_lanes(now);
    while (Mailbox* box = backlog_.end_delay(now.time_since_epoch().count())) scheduler_.make_ready(*box);
    scheduler_.wake_idle_lane();

    const Clock::time_point wake_at = std::min(next_check, next_attempt);
    const Clock::duration until(
        std::min<std::uint64_t>(wake_at.time_since_epoch().count(), backlog_.next_delay_end()));
    if (!finished_) lock_.sleep(supervisor_sleeper_, Clock::time_point(until));
  }
  lock.unlock();
  join_lanes();

  lock.lock();
  account_.record().state.set(static_cast<std::uint64_t>(ledger::PoolState::terminated));
  wake_all(awaiting_end_);
  const bool unattended = detached_;
  lock.unlock();
  if (unattended) report_leftovers();
}

/// Releases the lock now and then.
void Group::check_lanes() noexcept {
  for (Lane& lane : lanes_) {
    // The kernel marks a thread as joinable however it ends. One that unwinds has been marked as down.
    if (finished_ || lane.down_since || !lane.thread || ::pthread_tryjoin_np(*lane.thread, nullptr) != 0)
      continue;
    lane.thread.reset();
    const GroupLock::Released released(lock_);
    record_death(lane, ledger::DeathCause::vanished);
  }
  backlog_.free_idle_memory();
  for (int turn = 0; turn < 256 && backlog_.relist_some(); ++turn) {
    const GroupLock::Released released(lock_);
    ::sched_yield();
  }
}

/// Returns when to try again.
Group::Clock::time_point Group::revive_lanes(Clock::time_point now) noexcept {
  using namespace std::chrono_literals;
  Clock::time_point again = Clock::time_point::max();
  bool hopeless = false;
  for (Lane& lane : lanes_) {
    if (!lane.down_since || finished_) continue;
    // The old thread goes first, with its thread-local objects: they may be the lane's connection, and at a
    // limit on threads there is no room for both.
    if (lane.thread && ::pthread_tryjoin_np(*lane.thread, nullptr) == 0) lane.thread.reset();
    const Clock::duration down_for = now - *lane.down_since;
    if (!lane.thread && start_lane(lane) == 0) {
      account_.record().replacements.add();
      continue;
    }
    again = std::min(again, now + std::clamp<Clock::duration>(down_for / 2, 100us, 100ms));
    if (down_for > 1s) scheduler_.reassign_keys(lane);
    hopeless = hopeless || (!lane.thread && down_for > 2s);
  }
  // A destructor does not wait for ever for a thread that cannot be had, once the other lanes are through.
  if (abandoned_ && hopeless && busy_lanes_ == 0 && scheduler_.has_no_ready_keys() &&
      backlog_.next_delay_end() == ledger::none) {
    stopping_ = true;
    note_progress();
  }
  return again;
}

void Group::join_lanes() noexcept {
  for (const Lane& lane : lanes_) {
    if (lane.thread) ::pthread_join(*lane.thread, nullptr);
  }
}

}  // namespace threadvitals::pool
