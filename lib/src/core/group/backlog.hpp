#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/group/mailbox_heap.hpp"
#include "core/group/mailbox_index.hpp"
#include "core/group/top_keys.hpp"
#include "ledger/account.hpp"

namespace threadvitals::pool {

/// Every message that a group holds: by key, by age, and as the ledger shows them. The group's lock guards
/// it.
///
/// Only `open`, `append`, `halted_keys` and `hand_back` can throw, and then they have lost nothing. So a
/// lane needs no memory to take or finish a batch.
class Backlog {
 public:
  Backlog(const ledger::Account& account, const detail::GroupClient& client);

  Mailbox* find(const HashedKey& key) const noexcept { return index_.find(key); }
  /// An idle mailbox for a key that has none.
  Mailbox& open(const HashedKey& key);

  /// Returns the message's number. The caller makes an idle mailbox ready.
  std::uint64_t append(Mailbox& box, void* message, std::uint64_t weight, std::uint64_t now) {
    const std::uint64_t number = last_number() + 1;
    box.queue.push(message, {number, now, weight});
    weight_ += weight;
    box.weight += weight;
    if (box.state == Mailbox::State::halted) halted_weight_ += weight;
    numbers_.submitted.set(number);
    if (box.queue.waiting() == 1) note_first_waiting(box);
    numbers_.queued.bump();
    top_keys_.count_message(box);
    return number;
  }

  // A batch is started, and then either finished or returned to the front of its queue.

  MessageRange start_batch(Mailbox& box, std::size_t most) noexcept;
  void finish_batch(Mailbox& box, std::uint64_t weight, bool failed) noexcept;
  void return_batch(Mailbox& box) noexcept;

  // The states that a mailbox can take after a batch, other than ready.

  /// This may delete the mailbox.
  void make_idle(Mailbox& box) noexcept;
  void delay(Mailbox& box, std::uint64_t until) noexcept;
  void halt(Mailbox& box, std::string failure, std::uint64_t now) noexcept;

  /// The caller gives the mailbox to the scheduler after these. `end_delay` returns null if no delay is over.
  Mailbox* end_delay(std::uint64_t now) noexcept;
  void end_halt(Mailbox& box) noexcept;

  /// Moves every waiting message to the client's lists.
  void hand_back(void* lists);
  /// Frees what idle keys left behind.
  void free_idle_memory() noexcept;
  /// Offers the next few keys the places that have come free in the ledger's key table. Returns false after
  /// the last key.
  bool relist_some() noexcept;

  std::uint64_t last_number() const noexcept { return numbers_.submitted.get(); }
  std::uint64_t weight() const noexcept { return weight_; }
  std::uint64_t halted_weight() const noexcept { return halted_weight_; }
  /// These return `ledger::none` if there is no such message or delay.
  std::uint64_t first_runnable() const noexcept { return lowest(runnable_); }
  std::uint64_t first_left_behind() const noexcept { return std::min(lowest(halted_), first_handed_back_); }
  std::uint64_t next_delay_end() const noexcept { return lowest(delayed_); }
  std::vector<std::string> halted_keys() const;

 private:
  using AgeHeap = MailboxHeap<&Mailbox::age_position>;

  static std::uint64_t lowest(const auto& heap) noexcept {
    return heap.empty() ? ledger::none : heap.top().order;
  }
  void set_capacity(std::size_t keys);
  void note_first_waiting(Mailbox& box) noexcept;
  void reorder(Mailbox& box) noexcept;
  void keep_spare(Mailbox& box) noexcept;
  void remove_spare(Mailbox& box) noexcept;
  void free_oldest_spare() noexcept;

  const detail::GroupClient& client_;
  ledger::PoolRecord& record_;
  ledger::GroupRecord& numbers_;
  MailboxIndex index_;
  std::uint64_t weight_ = 0;
  std::uint64_t halted_weight_ = 0;
  TopKeys top_keys_;

  /// Each mailbox with waiting messages is in one of these, by the number of its first.
  AgeHeap runnable_;
  AgeHeap halted_;
  MailboxHeap<&Mailbox::delay_position> delayed_;
  std::uint64_t first_handed_back_ = ledger::none;
  std::size_t relisted_ = 0;

  /// Idle mailboxes that are kept for reuse, oldest first. A busy key's queue empties all the time, and
  /// should not allocate each time that it refills.
  IntrusiveList<Mailbox> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace threadvitals::pool
