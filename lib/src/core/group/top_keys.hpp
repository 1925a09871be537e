#pragma once

#include <array>
#include <cstdint>

#include "core/group/mailbox.hpp"
#include "ledger/layout.hpp"

namespace threadvitals::pool {

/// Keeps a group's halted and deepest keys in the ledger, as they change, so that an observer needs no
/// thread of the group to see them.
///
/// While no more keys have a backlog than the table has records, it shows them all. Beyond that a key
/// replaces the shallowest once it is an eighth deeper, so that keys of equal depth do not keep replacing
/// each other.
class TopKeys {
 public:
  explicit TopKeys(ledger::KeyTable& table) : table_(table) {}

  /// After any change to the mailbox's waiting messages, or to whether it is halted.
  void update(Mailbox& box) noexcept;

  /// The same, where one message has been added.
  void count_message(Mailbox& box) noexcept {
    if (box.listed_at == no_position || box.queue.waiting() == 1) return update(box);
    ++ranks_[box.listed_at];
    table_.keys[box.listed_at].queued.set(box.queue.waiting());
  }

  /// Before the mailbox is deleted.
  void forget(Mailbox& box) noexcept;

 private:
  static_assert(ledger::max_listed_keys == 64, "`vacant_` has a bit for each record");

  bool find_place(Mailbox& box, std::uint64_t rank) noexcept;
  void write_texts(const Mailbox& box) noexcept;

  ledger::KeyTable& table_;
  /// The records that show nothing. Their last keys stay in them, in case those come back first.
  std::uint64_t vacant_ = ~std::uint64_t{0};
  unsigned last_taken_ = 0;
  /// No rank is below this.
  std::uint64_t floor_ = 0;
  std::array<std::uint64_t, ledger::max_listed_keys> ranks_{};
  std::array<Mailbox*, ledger::max_listed_keys> listed_{};
};

}  // namespace threadvitals::pool
