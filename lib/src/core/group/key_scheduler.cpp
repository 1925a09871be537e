#include "core/group/key_scheduler.hpp"

#include <algorithm>
#include <utility>

namespace threadvitals::pool {

KeyScheduler::KeyScheduler(std::span<Lane> lanes, Assignment assignment, GroupLock& lock)
    : lanes_(lanes), sticky_(assignment == Assignment::sticky), lock_(lock) {
  unpinned_lanes_.reserve(lanes.size());
  for (Lane& lane : lanes) unpinned_lanes_.push_back(&lane);
}

Lane* KeyScheduler::lane_for(Mailbox& box) noexcept {
  if (box.pinned || !sticky_ || (box.assigned_lane != nullptr && takes_unpinned(*box.assigned_lane)))
    return box.assigned_lane;
  if (box.assigned_lane == nullptr) {
    if (remembered_ == most_remembered_keys)
      return unpinned_lanes_[box.hashed.hash() % unpinned_lanes_.size()];
    ++remembered_;
  }
  return box.assigned_lane = unpinned_lanes_[assigned_++ % unpinned_lanes_.size()];
}

void KeyScheduler::make_ready(Mailbox& box) noexcept {
  Lane* const lane = lane_for(box);
  box.state = Mailbox::State::ready;
  box.ticket = ++last_ticket_;
  box.ready_list = lane != nullptr ? &lane->ready : &shared_;
  box.ready_list->push_back(box);
  if (lane != nullptr) wake(*lane);
}

void KeyScheduler::reserve_for(Lane& lane, Mailbox& box) noexcept {
  box.state = Mailbox::State::ready;
  box.ticket = 0;
  box.ready_list = &lane.ready;
  box.ready_list->push_front(box);
}

void KeyScheduler::reassign_keys(Lane& lane) noexcept {
  for (Mailbox* next = std::exchange(lane.ready, {}).front(); next != nullptr;) {
    make_ready(*std::exchange(next, next->next));
  }
  wake_idle_lane();
}

Mailbox* KeyScheduler::next_for(Lane& lane) noexcept {
  Mailbox* box = lane.ready.front();
  Mailbox* const shared = takes_unpinned(lane) ? shared_.front() : nullptr;
  if (box == nullptr || (shared != nullptr && shared->ticket < box->ticket)) box = shared;
  if (box != nullptr) box->ready_list->remove(*box);
  wake_idle_lane();
  return box;
}

void KeyScheduler::wait_for_key(Lane& lane) {
  // A destructor, so that it also runs if the thread is cancelled in its sleep.
  struct Awake {
    KeyScheduler& scheduler;
    Lane& lane;
    ~Awake() {
      if (std::exchange(lane.idle, false)) scheduler.idle_lanes_.remove(lane);
      if (std::exchange(lane.waking, false)) --scheduler.waking_lanes_;
    }
  } const awake{*this, lane};

  lane.idle = takes_unpinned(lane);
  if (lane.idle) idle_lanes_.push_back(lane);
  lock_.sleep(lane.sleeper, std::nullopt);
}

void KeyScheduler::wake(Lane& lane) noexcept {
  if (std::exchange(lane.idle, false)) {
    idle_lanes_.remove(lane);
    lane.waking = true;
    ++waking_lanes_;
  }
  lock_.wake(lane.sleeper);
}

void KeyScheduler::wake_all() noexcept {
  for (Lane& lane : lanes_) wake(lane);
}

bool KeyScheduler::has_no_ready_keys() const noexcept {
  return std::all_of(lanes_.begin(), lanes_.end(), [this](const Lane& lane) {
    return lane.down_since || (lane.ready.empty() && (shared_.empty() || !takes_unpinned(lane)));
  });
}

void KeyScheduler::pin(Mailbox& box, Lane& lane) noexcept {
  if (box.pinned) --box.assigned_lane->pins;
  box.pinned = true;
  box.assigned_lane = &lane;
  ++lane.pins;

  all_pinned_ = std::all_of(lanes_.begin(), lanes_.end(), [](const Lane& each) { return each.pins > 0; });
  unpinned_lanes_.clear();
  for (Lane& each : lanes_) {
    if (takes_unpinned(each)) unpinned_lanes_.push_back(&each);
  }
  if (box.state == Mailbox::State::ready) {
    box.ready_list->remove(box);
    make_ready(box);
  }
  for (Lane& each : lanes_) {
    if (!takes_unpinned(each)) reassign_keys(each);
  }
  // The sleeping lanes wake, to join or leave the idle list as the new pins require.
  wake_all();
}

}  // namespace threadvitals::pool
