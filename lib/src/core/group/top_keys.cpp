#include "core/group/top_keys.hpp"

#include <algorithm>
#include <bit>

#include "core/reporting/label.hpp"

namespace threadvitals::pool {

void TopKeys::update(Mailbox& box) noexcept {
  constexpr std::uint64_t halted_rank = std::uint64_t{1} << 48;
  const std::uint64_t waiting = box.queue.waiting();
  const std::uint64_t rank = waiting + (box.halted_at != 0 ? halted_rank : 0);
  const bool newcomer = box.listed_at == no_position;
  if (newcomer && (waiting == 0 || !find_place(box, rank))) return;

  const std::uint64_t bit = std::uint64_t{1} << box.listed_at;
  vacant_ = waiting == 0 ? vacant_ | bit : vacant_ & ~bit;
  ranks_[box.listed_at] = rank;
  floor_ = std::min(floor_, rank);

  ledger::KeyRecord& record = table_.keys[box.listed_at];
  const bool rewritten = newcomer || record.halted_at.get() != box.halted_at;
  if (rewritten) {
    record.version.bump();
    write_texts(box);
  }
  if (waiting > 0) record.oldest_queued_at.set(box.queue.first_waiting().queued_at);
  record.queued.set(waiting);
  if (rewritten) record.version.bump();
}

bool TopKeys::find_place(Mailbox& box, std::uint64_t rank) noexcept {
  if (vacant_ != 0) {
    // Vacant records are used round-robin, so that a few keys that come and go each keep a record of their
    // own.
    const int skipped = std::countr_zero(std::rotr(vacant_, static_cast<int>(last_taken_ + 1)));
    last_taken_ = (last_taken_ + 1 + skipped) % ledger::max_listed_keys;
  } else {
    if (rank <= floor_ + floor_ / 8) return false;
    last_taken_ = static_cast<unsigned>(std::min_element(ranks_.begin(), ranks_.end()) - ranks_.begin());
    floor_ = ranks_[last_taken_];
    if (rank <= floor_ + floor_ / 8) return false;
  }
  if (listed_[last_taken_] != nullptr) forget(*listed_[last_taken_]);
  listed_[last_taken_] = &box;
  box.listed_at = last_taken_;
  return true;
}

void TopKeys::write_texts(const Mailbox& box) noexcept {
  ledger::KeyRecord& record = table_.keys[box.listed_at];
  record.key.set(FittedLabel(box.key).text());
  record.halted_at.set(box.halted_at);
  if (box.halted_at != 0) record.failure.set(box.failure);
}

void TopKeys::forget(Mailbox& box) noexcept {
  if (box.listed_at != no_position) listed_[box.listed_at] = nullptr;
  box.listed_at = no_position;
}

}  // namespace threadvitals::pool
