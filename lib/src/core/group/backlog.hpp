#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/group/key_board.hpp"
#include "core/group/mailbox_heap.hpp"
#include "core/group/mailbox_index.hpp"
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
    board_.count_message(box);
    return number;
  }

  // A batch is lent, and then written off or taken back.

  Run lend(Mailbox& box, std::size_t most) noexcept;
  void write_off(Mailbox& box, std::uint64_t weight, bool failed) noexcept;
  void take_back(Mailbox& box) noexcept;

  // What may then become of its mailbox, if it is not ready again.

  /// May delete it.
  void make_idle(Mailbox& box) noexcept;
  void delay(Mailbox& box, std::uint64_t until) noexcept;
  void halt(Mailbox& box, std::string failure, std::uint64_t now) noexcept;

  /// The caller makes these ready.
  Mailbox* end_delay(std::uint64_t now) noexcept;
  void end_halt(Mailbox& box) noexcept;

  /// Moves every waiting message to the client's lists.
  void hand_back(void* lists);
  /// Frees what idle keys left behind.
  void tidy() noexcept;
  /// Gives some more keys a chance of the places that others have left in the ledger. False at the last.
  bool relist_some() noexcept;

  std::uint64_t last_number() const noexcept { return numbers_.submitted.get(); }
  std::uint64_t weight() const noexcept { return weight_; }
  std::uint64_t halted_weight() const noexcept { return halted_weight_; }
  /// These are `ledger::none` where there is no such thing.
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
  KeyBoard board_;

  /// Each mailbox with waiting messages is in one of these, by the number of its first.
  AgeHeap runnable_;
  AgeHeap halted_;
  MailboxHeap<&Mailbox::delay_position> delayed_;
  std::uint64_t first_handed_back_ = ledger::none;
  std::size_t relisted_ = 0;

  /// Idle mailboxes, oldest first. A busy key runs dry all the time, and should not allocate each time.
  Chain<Mailbox> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace threadvitals::pool
