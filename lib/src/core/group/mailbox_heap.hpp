#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/group/mailbox.hpp"

namespace threadvitals::pool {

/// Mailboxes by a number, lowest first. Each knows its `Position`, so it can be changed or removed.
template <std::uint32_t Mailbox::*Position>
class MailboxHeap {
 public:
  struct Entry {
    std::uint64_t order;
    Mailbox* box;
  };

  bool empty() const noexcept { return entries_.empty(); }
  const Entry& top() const noexcept { return entries_.front(); }
  std::span<const Entry> entries() const noexcept { return entries_; }

  /// The only member that allocates. It must be called with room for every mailbox there is.
  void set_capacity(std::size_t capacity) {
    std::vector<Entry> entries;
    entries.reserve(capacity);
    entries.assign(entries_.begin(), entries_.end());
    entries_.swap(entries);
  }

  /// Adds it, or moves it.
  void set(Mailbox& box, std::uint64_t order) noexcept {
    if (box.*Position == no_position) {
      box.*Position = static_cast<std::uint32_t>(entries_.size());
      entries_.emplace_back();
    }
    settle(box.*Position, {order, &box});
  }

  void remove(Mailbox& box) noexcept {
    const std::size_t hole = box.*Position;
    if (hole == no_position) return;
    box.*Position = no_position;
    const Entry last = entries_.back();
    entries_.pop_back();
    if (hole < entries_.size()) settle(hole, last);
  }

 private:
  void settle(std::size_t hole, Entry entry) noexcept {
    for (; hole > 0 && entries_[(hole - 1) / 2].order > entry.order; hole = (hole - 1) / 2) {
      place(hole, entries_[(hole - 1) / 2]);
    }
    for (std::size_t child = 2 * hole + 1; child < entries_.size(); hole = child, child = 2 * hole + 1) {
      if (child + 1 < entries_.size() && entries_[child + 1].order < entries_[child].order) ++child;
      if (entries_[child].order >= entry.order) break;
      place(hole, entries_[child]);
    }
    place(hole, entry);
  }

  void place(std::size_t position, Entry entry) noexcept {
    entries_[position] = entry;
    entry.box->*Position = static_cast<std::uint32_t>(position);
  }

  std::vector<Entry> entries_;
};

}  // namespace threadvitals::pool
