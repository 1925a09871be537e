#pragma once

#include <cstddef>
#include <cstdint>

#include <threadvitals/detail/untyped_group.hpp>

namespace threadvitals::pool {

/// What a group knows of one message.
struct MessageInfo {
  std::uint64_t number;
  std::uint64_t queued_at;
  std::uint64_t weight;
};

/// Consecutive messages of one key.
struct MessageRange {
  void* messages = nullptr;
  const MessageInfo* infos = nullptr;
  std::size_t count = 0;
};

/// One key's messages, in two arrays. Producers append to the inbox, which may move as it grows. Batches
/// are lent out of the outbox, which stays put, so a handler reads them in place and under no lock.
/// When the outbox is used up the two change places.
///
///     outbox: [ done | lent | waiting ]     inbox: [ waiting ]
class MessageQueue {
 public:
  explicit MessageQueue(const detail::GroupClient& client) : client_(client) {}
  MessageQueue(const MessageQueue&) = delete;
  MessageQueue& operator=(const MessageQueue&) = delete;
  ~MessageQueue();

  std::size_t waiting() const noexcept { return waiting_; }
  std::size_t lent() const noexcept { return lent_; }
  std::size_t bytes() const noexcept { return bytes_of(inbox_.capacity) + bytes_of(outbox_.capacity); }

  /// At least one message must wait.
  const MessageInfo& first_waiting() const noexcept {
    return done_ + lent_ < outbox_.size ? outbox_.infos[done_ + lent_] : inbox_.infos[0];
  }
  const MessageInfo& first_unfinished() const noexcept {
    return lent_ > 0 ? outbox_.infos[done_] : first_waiting();
  }

  /// If it throws, nothing has changed.
  void push(void* message, const MessageInfo& info) {
    if (inbox_.size == inbox_.capacity) grow_inbox();
    client_.move(message, message_at(inbox_, inbox_.size), 1);
    inbox_.infos[inbox_.size++] = info;
    ++waiting_;
    // A lane used these cache lines last. Fetching them now spares the next push a stall under the lock.
    prefetch_for_writing(inbox_.infos + inbox_.size);
    prefetch_for_writing(message_at(inbox_, inbox_.size));
  }

  /// At least one message must wait, and none be lent.
  MessageRange lend(std::size_t most) noexcept;
  /// Forgets the lent messages, which the lane has destroyed.
  void finish_lent() noexcept;
  /// Makes the lent messages wait again, ahead of all others.
  void return_lent() noexcept;

  void move_waiting_to(void* list) const;
  void destroy_waiting() noexcept;
  /// Only when it is empty.
  void free_memory() noexcept;

 private:
  /// One allocation: the messages, then their infos.
  struct Array {
    std::byte* messages = nullptr;
    MessageInfo* infos = nullptr;
    std::size_t size = 0;
    std::size_t capacity = 0;
  };

  /// Prefetches the cache line after this address, which may lie past the array.
  static void prefetch_for_writing(const void* address) noexcept {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + 64), 1);
  }
  void* message_at(const Array& array, std::size_t index) const noexcept {
    return array.messages + index * client_.traits.size;
  }
  std::size_t bytes_of(std::size_t capacity) const noexcept {
    return capacity * (client_.traits.size + sizeof(MessageInfo));
  }
  Array allocate(std::size_t capacity) const;
  void release(Array& array) const noexcept;
  void grow_inbox();

  const detail::GroupClient& client_;
  std::size_t waiting_ = 0;
  Array inbox_;
  Array outbox_;
  std::size_t done_ = 0;
  std::size_t lent_ = 0;
};

}  // namespace threadvitals::pool
