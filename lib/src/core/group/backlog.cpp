#include "core/group/backlog.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

namespace threadvitals::pool {
namespace {

constexpr std::size_t least_key_capacity = 16;
constexpr std::size_t most_spare_bytes = 4 << 20;

void lower(ledger::Word& word, std::uint64_t amount) noexcept { word.set(word.get() - amount); }

}  // namespace

Backlog::Backlog(const ledger::Account& account, const detail::GroupClient& client)
    : client_(client), record_(account.record()), numbers_(record_.group), top_keys_(account.key_table()) {
  set_capacity(least_key_capacity);
}

void Backlog::set_capacity(std::size_t keys) {
  // The order makes sure that, whichever allocation fails, the heaps have room for every key of the index.
  if (keys < index_.capacity()) index_.set_capacity(keys);
  runnable_.set_capacity(keys);
  halted_.set_capacity(keys);
  delayed_.set_capacity(keys);
  if (keys > index_.capacity()) index_.set_capacity(keys);
}

Mailbox& Backlog::open(const HashedKey& key) {
  if (index_.size() == index_.capacity()) set_capacity(index_.capacity() * 2);
  Mailbox& box = index_.add(std::make_unique<Mailbox>(key.text(), client_));
  keep_spare(box);
  return box;
}

void Backlog::note_first_waiting(Mailbox& box) noexcept {
  if (box.state == Mailbox::State::idle) {
    remove_spare(box);
    numbers_.keys.bump();
  }
  const MessageInfo& info = box.queue.first_waiting();
  if (runnable_.empty() && halted_.empty()) numbers_.oldest_queued_at.set(info.queued_at);
  runnable_.set(box, info.number);
}

void Backlog::reorder(Mailbox& box) noexcept {
  AgeHeap& heap = box.halted_at != 0 ? halted_ : runnable_;
  if (box.queue.waiting() == 0) {
    heap.remove(box);
  } else {
    heap.set(box, box.queue.first_waiting().number);
  }
  if (const AgeHeap& oldest = lowest(halted_) < lowest(runnable_) ? halted_ : runnable_; !oldest.empty()) {
    numbers_.oldest_queued_at.set(oldest.top().box->queue.first_waiting().queued_at);
  }
  top_keys_.update(box);
}

MessageRange Backlog::start_batch(Mailbox& box, std::size_t most) noexcept {
  box.state = Mailbox::State::running;
  const MessageRange run = box.queue.lend(most);
  lower(numbers_.queued, run.count);
  numbers_.in_handlers.bump(run.count);
  numbers_.batch_sum.bump(run.count);
  numbers_.batch_counts[std::min<std::size_t>(std::bit_width(run.count - 1), ledger::batch_bucket_count - 1)]
      .bump();
  reorder(box);
  return run;
}

void Backlog::finish_batch(Mailbox& box, std::uint64_t weight, bool failed) noexcept {
  const std::size_t count = box.queue.lent();
  box.queue.finish_lent();
  weight_ -= weight;
  box.weight -= weight;
  lower(numbers_.in_handlers, count);
  numbers_.completed.bump(count);
  if (!failed) return;
  record_.failed.bump(count);
  numbers_.failed_batches.bump();
}

void Backlog::return_batch(Mailbox& box) noexcept {
  const std::size_t count = box.queue.lent();
  box.queue.return_lent();
  reorder(box);
  lower(numbers_.in_handlers, count);
  numbers_.queued.bump(count);
  numbers_.failed_batches.bump();
}

void Backlog::make_idle(Mailbox& box) noexcept {
  lower(numbers_.keys, 1);
  if (box.first_handed_back != ledger::none) {
    // It stays, so that `flush` can still tell that its messages were not handled.
    box.state = Mailbox::State::stopped;
    return;
  }
  box.state = Mailbox::State::idle;
  keep_spare(box);
  while (spare_bytes_ > most_spare_bytes) free_oldest_spare();
}

void Backlog::keep_spare(Mailbox& box) noexcept {
  box.spare_bytes = sizeof box + box.key.size() + box.queue.bytes();
  spare_bytes_ += box.spare_bytes;
  spare_.push_back(box);
}

void Backlog::remove_spare(Mailbox& box) noexcept {
  if (box.spare_bytes == 0) return;
  spare_.remove(box);
  spare_bytes_ -= std::exchange(box.spare_bytes, 0);
}

void Backlog::free_oldest_spare() noexcept {
  Mailbox& box = *spare_.front();
  remove_spare(box);
  if (box.assigned_lane != nullptr) return box.queue.free_memory();
  top_keys_.forget(box);
  index_.erase(box);
}

void Backlog::delay(Mailbox& box, std::uint64_t until) noexcept {
  box.state = Mailbox::State::delayed;
  delayed_.set(box, until);
}

Mailbox* Backlog::end_delay(std::uint64_t now) noexcept {
  if (next_delay_end() > now) return nullptr;
  Mailbox* const box = delayed_.top().box;
  delayed_.remove(*box);
  return box;
}

void Backlog::halt(Mailbox& box, std::string failure, std::uint64_t now) noexcept {
  runnable_.remove(box);
  box.state = Mailbox::State::halted;
  box.halted_at = std::max<std::uint64_t>(now, 1);
  box.failure = std::move(failure);
  halted_weight_ += box.weight;
  reorder(box);
  numbers_.halted_keys.bump();
}

void Backlog::end_halt(Mailbox& box) noexcept {
  lower(numbers_.halted_keys, 1);
  halted_.remove(box);
  box.halted_at = 0;
  halted_weight_ -= box.weight;
  box.failure = std::string();
  reorder(box);
}

std::vector<std::string> Backlog::halted_keys() const {
  std::vector<std::string> keys;
  keys.reserve(halted_.entries().size());
  for (const auto& entry : halted_.entries()) keys.push_back(entry.box->key);
  return keys;
}

void Backlog::hand_back(void* lists) {
  // All that can fail comes before any message leaves its queue.
  std::vector<std::pair<Mailbox*, void*>> moves;
  for (const AgeHeap* heap : {&runnable_, &halted_}) {
    for (const auto& [number, box] : heap->entries()) {
      moves.emplace_back(box, client_.make_list(lists, box->key, box->queue.waiting()));
    }
  }
  for (const auto& [box, list] : moves) box->queue.move_waiting_to(list);

  first_handed_back_ = std::min(first_runnable(), first_left_behind());
  for (const auto& [box, list] : moves) {
    if (box->halted_at != 0) end_halt(*box);
    delayed_.remove(*box);
    lower(numbers_.queued, box->queue.waiting());
    record_.dropped.bump(box->queue.waiting());
    box->first_handed_back = std::min(box->first_handed_back, box->queue.first_waiting().number);
    box->queue.destroy_waiting();
    reorder(*box);
    if (box->queue.lent() > 0) continue;
    box->queue.free_memory();
    make_idle(*box);
  }
}

void Backlog::free_idle_memory() noexcept {
  while (!spare_.empty()) free_oldest_spare();
  const std::size_t enough = std::max(std::bit_ceil(index_.size()) * 2, least_key_capacity);
  try {
    if (enough * 4 <= index_.capacity()) set_capacity(enough);
  } catch (const std::bad_alloc&) {
    // The larger tables will do until the next time.
  }
}

bool Backlog::relist_some() noexcept {
  const auto halted = halted_.entries();
  const auto runnable = runnable_.entries();
  const std::size_t all = halted.size() + runnable.size();
  for (const std::size_t end = std::min(relisted_ + 256, all); relisted_ < end; ++relisted_) {
    top_keys_.update(
        *(relisted_ < halted.size() ? halted[relisted_] : runnable[relisted_ - halted.size()]).box);
  }
  if (relisted_ >= all) relisted_ = 0;
  return relisted_ != 0;
}

}  // namespace threadvitals::pool
