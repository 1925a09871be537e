#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <threadvitals/group_options.hpp>

#include "core/group/lane.hpp"

namespace threadvitals::pool {

/// Which lane takes which ready key, and when. The group's lock guards it.
///
/// A key with a home waits in that lane's line, and any other in the shared one. After each batch it goes to
/// the back, so busy keys take turns. One lane at a time is woken for the shared line, and wakes the next
/// if it leaves a key behind: a burst costs its producer one system call.
class Rota {
 public:
  /// A sticky group remembers this many keys. Further ones stay on a lane by their hash, at no cost in
  /// memory.
  static constexpr std::size_t most_remembered_keys = 16384;

  Rota(std::span<Lane> lanes, Assignment assignment, GroupLock& lock);

  /// Puts the key in line. Call `call_lane` before the lock is released.
  void make_ready(Mailbox& box) noexcept;
  /// Puts it first in that lane's line, for the thread that will replace a dead one.
  void keep_for(Lane& lane, Mailbox& box) noexcept;
  /// Lets go of the keys in the lane's line that need not wait for it.
  void deal_again(Lane& lane) noexcept;

  /// Sees to it that some lane is on its way, if a key is in the shared line and a lane is free.
  void call_lane() noexcept {
    if (called_ == 0 && !shared_.empty() && !on_call_.empty()) wake(*on_call_.back());
  }

  /// The key whose turn it is, if any.
  Mailbox* next_for(Lane& lane) noexcept;
  /// Sleeps until there may be one.
  void rest(Lane& lane);
  void wake_all() noexcept;

  /// Whether no lane that has a thread has a key to take.
  bool is_at_rest() const noexcept;

  void pin(Mailbox& box, Lane& lane) noexcept;

 private:
  bool is_open(const Lane& lane) const noexcept { return lane.pins == 0 || all_pinned_; }
  Lane* lane_for(Mailbox& box) noexcept;
  void wake(Lane& lane) noexcept;

  const std::span<Lane> lanes_;
  const bool sticky_;
  GroupLock& lock_;
  Chain<Mailbox> shared_;
  std::uint64_t last_ticket_ = 0;
  /// The last to come is the first to be woken, while its caches are warm.
  Chain<Lane> on_call_;
  std::size_t called_ = 0;

  /// The lanes that take keys with no pin: those that have none, or all if there is no such lane.
  std::vector<Lane*> open_;
  bool all_pinned_ = false;
  std::size_t dealt_ = 0;
  std::size_t remembered_ = 0;
};

}  // namespace threadvitals::pool
