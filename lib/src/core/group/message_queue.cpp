#include "core/group/message_queue.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace threadvitals::pool {

MessageQueue::~MessageQueue() {
  destroy_waiting();
  free_memory();
}

MessageQueue::Array MessageQueue::allocate(std::size_t capacity) const {
  const std::size_t infos_at = (capacity * client_.traits.size + alignof(MessageInfo) - 1) /
                               alignof(MessageInfo) * alignof(MessageInfo);
  const std::size_t bytes = infos_at + capacity * sizeof(MessageInfo);
  const std::size_t alignment = client_.traits.alignment;
  auto* const memory = static_cast<std::byte*>(alignment > __STDCPP_DEFAULT_NEW_ALIGNMENT__
                                                   ? ::operator new (bytes, std::align_val_t{alignment})
                                                   : ::operator new(bytes));
  return {
      .messages = memory, .infos = reinterpret_cast<MessageInfo*>(memory + infos_at), .capacity = capacity};
}

void MessageQueue::release(Array& array) const noexcept {
  const std::size_t alignment = client_.traits.alignment;
  if (alignment > __STDCPP_DEFAULT_NEW_ALIGNMENT__) {
    ::operator delete (array.messages, std::align_val_t{alignment});
  } else {
    ::operator delete(array.messages);
  }
  array = {};
}

void MessageQueue::grow_inbox() {
  Array grown = allocate(std::max<std::size_t>(inbox_.capacity * 2, 2));
  try {
    client_.move(inbox_.messages, grown.messages, inbox_.size);
  } catch (...) {
    release(grown);
    throw;
  }
  std::copy_n(inbox_.infos, inbox_.size, grown.infos);
  grown.size = inbox_.size;
  client_.destroy(inbox_.messages, inbox_.size);
  release(inbox_);
  inbox_ = grown;
}

MessageRange MessageQueue::lend(std::size_t most) noexcept {
  if (done_ == outbox_.size) {
    // A key that stays busy after a burst should not keep the burst's memory.
    constexpr std::size_t always_kept_bytes = 64 * 1024;
    if (outbox_.size < outbox_.capacity / 16 && bytes_of(outbox_.capacity) > always_kept_bytes)
      release(outbox_);
    std::swap(inbox_, outbox_);
    inbox_.size = done_ = 0;
  }
  lent_ = std::min(most, outbox_.size - done_);
  waiting_ -= lent_;
  return {message_at(outbox_, done_), outbox_.infos + done_, lent_};
}

void MessageQueue::finish_lent() noexcept { done_ += std::exchange(lent_, 0); }

void MessageQueue::return_lent() noexcept { waiting_ += std::exchange(lent_, 0); }

void MessageQueue::move_waiting_to(void* list) const {
  client_.move_to_list(list, message_at(outbox_, done_ + lent_), outbox_.size - done_ - lent_);
  client_.move_to_list(list, inbox_.messages, inbox_.size);
}

void MessageQueue::destroy_waiting() noexcept {
  client_.destroy(message_at(outbox_, done_ + lent_), outbox_.size - done_ - lent_);
  client_.destroy(inbox_.messages, inbox_.size);
  outbox_.size = done_ + lent_;
  inbox_.size = waiting_ = 0;
}

void MessageQueue::free_memory() noexcept {
  release(inbox_);
  release(outbox_);
  done_ = 0;
}

}  // namespace threadvitals::pool
