#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <threadvitals/group_options.hpp>

#include "core/group/lane.hpp"

namespace threadvitals::pool {

/// Decides which lane takes which ready key, and when. The group's lock guards it.
///
/// A key that is assigned to a lane waits in that lane's ready list, and any other in the shared list. After
/// each batch a key goes to the back, so busy keys take turns. One lane at a time is woken for the shared
/// list, and it wakes the next if keys remain. So a burst costs its producer one system call.
class KeyScheduler {
 public:
  /// A sticky group remembers this many keys. Further ones stay on a lane by their hash, at no cost in
  /// memory.
  static constexpr std::size_t most_remembered_keys = 16384;

  KeyScheduler(std::span<Lane> lanes, Assignment assignment, GroupLock& lock);

  /// Adds the key to a ready list. Call `wake_idle_lane` before the lock is released.
  void make_ready(Mailbox& box) noexcept;
  /// Puts the key first in that lane's list, for the thread that will replace a dead one.
  void reserve_for(Lane& lane, Mailbox& box) noexcept;
  /// Moves the keys in the lane's list that other lanes may take.
  void reassign_keys(Lane& lane) noexcept;

  /// Wakes an idle lane if a key is in the shared list and no lane is waking already.
  void wake_idle_lane() noexcept {
    if (waking_lanes_ == 0 && !shared_.empty() && !idle_lanes_.empty()) wake(*idle_lanes_.back());
  }

  /// The key whose turn it is, if any.
  Mailbox* next_for(Lane& lane) noexcept;
  /// Sleeps until a key may be ready for the lane.
  void wait_for_key(Lane& lane);
  void wake_all() noexcept;

  /// True if no lane with a live thread has a key to take.
  bool has_no_ready_keys() const noexcept;

  void pin(Mailbox& box, Lane& lane) noexcept;

 private:
  bool takes_unpinned(const Lane& lane) const noexcept { return lane.pins == 0 || all_pinned_; }
  Lane* lane_for(Mailbox& box) noexcept;
  void wake(Lane& lane) noexcept;

  const std::span<Lane> lanes_;
  const bool sticky_;
  GroupLock& lock_;
  IntrusiveList<Mailbox> shared_;
  std::uint64_t last_ticket_ = 0;
  /// The lane that became idle last is woken first, while its caches are warm.
  IntrusiveList<Lane> idle_lanes_;
  std::size_t waking_lanes_ = 0;

  /// The lanes that take keys with no pin: those that have none, or all if there is no such lane.
  std::vector<Lane*> unpinned_lanes_;
  bool all_pinned_ = false;
  std::size_t assigned_ = 0;
  std::size_t remembered_ = 0;
};

}  // namespace threadvitals::pool
