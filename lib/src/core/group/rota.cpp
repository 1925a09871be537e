#include "core/group/rota.hpp"

#include <algorithm>
#include <utility>

namespace threadvitals::pool {

Rota::Rota(std::span<Lane> lanes, Assignment assignment, GroupLock& lock)
    : lanes_(lanes), sticky_(assignment == Assignment::sticky), lock_(lock) {
  open_.reserve(lanes.size());
  for (Lane& lane : lanes) open_.push_back(&lane);
}

Lane* Rota::lane_for(Mailbox& box) noexcept {
  if (box.pinned || !sticky_ || (box.home != nullptr && is_open(*box.home))) return box.home;
  if (box.home == nullptr) {
    if (remembered_ == most_remembered_keys) return open_[box.hashed.hash() % open_.size()];
    ++remembered_;
  }
  return box.home = open_[dealt_++ % open_.size()];
}

void Rota::make_ready(Mailbox& box) noexcept {
  Lane* const lane = lane_for(box);
  box.state = Mailbox::State::ready;
  box.ticket = ++last_ticket_;
  box.line = lane != nullptr ? &lane->ready : &shared_;
  box.line->push_back(box);
  if (lane != nullptr) wake(*lane);
}

void Rota::keep_for(Lane& lane, Mailbox& box) noexcept {
  box.state = Mailbox::State::ready;
  box.ticket = 0;
  box.line = &lane.ready;
  box.line->push_front(box);
}

void Rota::deal_again(Lane& lane) noexcept {
  for (Mailbox* next = std::exchange(lane.ready, {}).front(); next != nullptr;) {
    make_ready(*std::exchange(next, next->next));
  }
  call_lane();
}

Mailbox* Rota::next_for(Lane& lane) noexcept {
  Mailbox* box = lane.ready.front();
  Mailbox* const shared = is_open(lane) ? shared_.front() : nullptr;
  if (box == nullptr || (shared != nullptr && shared->ticket < box->ticket)) box = shared;
  if (box != nullptr) box->line->remove(*box);
  call_lane();
  return box;
}

void Rota::rest(Lane& lane) {
  // Also where the thread is cancelled in its sleep.
  struct Awake {
    Rota& rota;
    Lane& lane;
    ~Awake() {
      if (std::exchange(lane.on_call, false)) rota.on_call_.remove(lane);
      if (std::exchange(lane.called, false)) --rota.called_;
    }
  } const awake{*this, lane};

  lane.on_call = is_open(lane);
  if (lane.on_call) on_call_.push_back(lane);
  lock_.sleep(lane.sleeper, std::nullopt);
}

void Rota::wake(Lane& lane) noexcept {
  if (std::exchange(lane.on_call, false)) {
    on_call_.remove(lane);
    lane.called = true;
    ++called_;
  }
  lock_.wake(lane.sleeper);
}

void Rota::wake_all() noexcept {
  for (Lane& lane : lanes_) wake(lane);
}

bool Rota::is_at_rest() const noexcept {
  return std::all_of(lanes_.begin(), lanes_.end(), [this](const Lane& lane) {
    return lane.down_since || (lane.ready.empty() && (shared_.empty() || !is_open(lane)));
  });
}

void Rota::pin(Mailbox& box, Lane& lane) noexcept {
  if (box.pinned) --box.home->pins;
  box.pinned = true;
  box.home = &lane;
  ++lane.pins;

  all_pinned_ = std::all_of(lanes_.begin(), lanes_.end(), [](const Lane& each) { return each.pins > 0; });
  open_.clear();
  for (Lane& each : lanes_) {
    if (is_open(each)) open_.push_back(&each);
  }
  if (box.state == Mailbox::State::ready) {
    box.line->remove(box);
    make_ready(box);
  }
  for (Lane& each : lanes_) {
    if (!is_open(each)) deal_again(each);
  }
  // Each goes back to sleep as what it now is.
  wake_all();
}

}  // namespace threadvitals::pool
