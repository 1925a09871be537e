#include "core/group/supervisor.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "core/reporting/death_report.hpp"
#include "core/threading/deadline.hpp"
#include "core/threading/thread_start.hpp"

namespace threadvitals::pool {

int Supervisor::start(std::shared_ptr<void> group) noexcept {
  const auto main = [](void* argument) -> void* {
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    ::pthread_setname_np(::pthread_self(), "tv-supervisor");
    auto& self = *static_cast<Supervisor*>(argument);
    const std::shared_ptr<void> kept_alive = std::move(self.group_);
    self.run();
    return nullptr;
  };
  group_ = std::move(group);
  const int error = start_masked_thread(thread_, 0, main, this);
  if (error != 0) group_.reset();
  return error;
}

void Supervisor::abandon(bool will_wait) noexcept {
  abandoned_ = true;
  detached_ = !will_wait;
}

void Supervisor::release() noexcept {
  if (detached_) {
    ::pthread_detach(thread_);
    return;
  }
  ::pthread_join(thread_, nullptr);
  close_account();
}

void Supervisor::run() noexcept {
  std::unique_lock lock(state_.lock);
  for (GroupClock::time_point next_check = deadline_after(state_.options.check_interval); !state_.finished;) {
    const GroupClock::time_point now = GroupClock::now();
    if (now >= next_check) {
      check_lanes();
      next_check = deadline_after(state_.options.check_interval);
    }
    const GroupClock::time_point next_attempt = replace_lanes(now);
    while (Mailbox* box = state_.backlog.end_delay(now.time_since_epoch().count()))
      state_.scheduler.make_ready(*box);
    state_.scheduler.wake_idle_lane();

    const GroupClock::time_point wake_at = std::min(next_check, next_attempt);
    const GroupClock::duration until(
        std::min<std::uint64_t>(wake_at.time_since_epoch().count(), state_.backlog.next_delay_end()));
    if (!state_.finished) state_.lock.sleep(state_.supervisor_sleeper, GroupClock::time_point(until));
  }
  lock.unlock();
  lane_threads_.join();

  lock.lock();
  progress_.mark_terminated();
  const bool unattended = detached_;
  lock.unlock();
  if (unattended) close_account();
}

void Supervisor::check_lanes() noexcept {
  for (Lane& lane : state_.lanes) {
    // The kernel marks a thread as joinable however it ends. One that unwinds has been marked as down.
    if (state_.finished || lane.down_since || !lane.thread ||
        ::pthread_tryjoin_np(*lane.thread, nullptr) != 0)
      continue;
    lane.thread.reset();
    const GroupLock::Released released(state_.lock);
    lane_threads_.record_death(lane, ledger::DeathCause::vanished);
  }
  state_.backlog.free_idle_memory();
  for (int turn = 0; turn < 256 && state_.backlog.relist_some(); ++turn) {
    const GroupLock::Released released(state_.lock);
    ::sched_yield();
  }
}

GroupClock::time_point Supervisor::replace_lanes(GroupClock::time_point now) noexcept {
  using namespace std::chrono_literals;
  GroupClock::time_point again = GroupClock::time_point::max();
  bool cannot_start = false;
  for (Lane& lane : state_.lanes) {
    if (!lane.down_since || state_.finished) continue;
    // The old thread goes first, with its thread-local objects: they may be the lane's connection, and at a
    // limit on threads there is no room for both.
    if (lane.thread && ::pthread_tryjoin_np(*lane.thread, nullptr) == 0) lane.thread.reset();
    const GroupClock::duration down_for = now - *lane.down_since;
    if (!lane.thread && lane_threads_.start(lane) == 0) {
      state_.account.record().replacements.add();
      continue;
    }
    again = std::min(again, now + std::clamp<GroupClock::duration>(down_for / 2, 100us, 100ms));
    if (down_for > 1s) state_.scheduler.reassign_keys(lane);
    cannot_start = cannot_start || (!lane.thread && down_for > 2s);
  }
  // A destructor does not wait for ever for a thread that cannot be had, once the other lanes are through.
  if (abandoned_ && cannot_start && state_.busy_lanes == 0 && state_.scheduler.has_no_ready_keys() &&
      state_.backlog.next_delay_end() == ledger::none) {
    state_.stopping = true;
    progress_.update();
  }
  return again;
}

void Supervisor::close_account() noexcept {
  std::unique_lock lock(state_.lock);
  const std::uint64_t left = state_.account.record().group.queued.get();
  state_.account.close();
  lock.unlock();
  if (left > 0) report_dropped_messages(state_.account.name(), left);
}

}  // namespace threadvitals::pool
