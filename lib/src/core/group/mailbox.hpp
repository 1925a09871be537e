#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/group/hashed_key.hpp"
#include "core/group/intrusive_list.hpp"
#include "core/group/message_queue.hpp"
#include "ledger/layout.hpp"

namespace threadvitals::pool {

struct Lane;

inline constexpr std::uint32_t no_position = ~std::uint32_t{0};

/// The progress of a key through the retries and splits of a failed batch.
struct RetryState {
  /// The size of the next batch, or 0 if it is free to choose.
  std::size_t next_batch = 0;
  /// The messages of a split batch that are still to be handled.
  std::size_t suspects = 0;
  /// The times in a row that the same batch threw, and that it ended its lane's thread.
  std::size_t throws = 0;
  std::size_t deaths = 0;

  void repeat(std::size_t batch) noexcept { next_batch = batch; }
  void split(std::size_t batch) noexcept { *this = {.next_batch = (batch + 1) / 2, .suspects = batch}; }
  void pass(std::size_t batch) noexcept {
    const std::size_t left = suspects - std::min(suspects, batch);
    *this = {.next_batch = std::min(next_batch, left), .suspects = left};
  }
};

/// The messages and the state of one key. The group's lock guards it.
///
///     idle --message--> ready --its turn--> running --nothing waits--> idle
///                         ^                    |
///                         +-- more waits ------+
///                         +-- delayed <--retry-+
///                         +-- halted <---halt--+       and from any of them, at shutdown_now: stopped
struct Mailbox {
  enum class State : std::uint8_t { idle, ready, running, delayed, halted, stopped };

  Mailbox(std::string_view text, const detail::GroupClient& client) : key(text), hashed(key), queue(client) {}

  const std::string key;

  // The fields that every message touches are next to each other, to share cache lines.
  const HashedKey hashed;
  Mailbox* next_in_bucket = nullptr;
  State state = State::idle;
  /// Its record in the ledger's table of keys.
  std::uint32_t listed_at = no_position;
  /// The weight of its messages, including those in a handler.
  std::uint64_t weight = 0;
  MessageQueue queue;

  /// Links in a ready list, or in the list of idle mailboxes that are kept for reuse.
  Mailbox* next = nullptr;
  Mailbox* previous = nullptr;
  IntrusiveList<Mailbox>* ready_list = nullptr;
  /// A lower ticket has been ready for longer.
  std::uint64_t ticket = 0;
  /// Its size in memory while it is kept for reuse, else 0.
  std::size_t spare_bytes = 0;
  std::uint32_t age_position = no_position;
  std::uint32_t delay_position = no_position;

  /// The lane that a pin or a sticky group gave it. A mailbox that has one is never deleted.
  Lane* assigned_lane = nullptr;
  bool pinned = false;
  bool has_blocked_producers = false;
  /// `resume` came while `on_failure` was still deciding.
  bool resumed_early = false;

  /// Messages up to this number have had their wait observed.
  std::uint64_t offered_through = 0;
  std::uint64_t first_handed_back = ledger::none;
  RetryState retry;
  std::uint64_t halted_at = 0;
  std::string failure;
};

}  // namespace threadvitals::pool
