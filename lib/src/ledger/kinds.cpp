#include "ledger/kinds.hpp"

#include <new>
#include <span>
#include <utility>

namespace threadvitals::ledger {

Kinds::~Kinds() {
  for (KindRecord* record : std::span(records_).first(count_)) region_.give_back(record);
}

KindRecord* Kinds::find(std::string_view name) const noexcept {
  for (KindRecord* record : std::span(records_).first(count_.load(std::memory_order_acquire))) {
    if (record->name.size.bits != name.size()) continue;
    // For so few bytes this is faster than a call of memcmp.
    const Word* word = record->name.words;
    std::uint64_t difference = 0;
    for_each_word(name, [&](std::uint64_t bits) { difference |= bits ^ (word++)->bits; });
    if (difference == 0) return record;
  }
  return nullptr;
}

KindRecord* Kinds::add(std::string_view name) noexcept try {
  if (count_ == records_.size()) return find(name) != nullptr ? find(name) : find(other_kinds);
  const std::lock_guard lock(mutex_);
  if (KindRecord* just_added = find(name)) return just_added;
  if (count_ == records_.size()) return find(other_kinds);
  // The last place is kept for the other kinds, unless a task has had that very name.
  if (count_ == max_pool_kinds && find(other_kinds) == nullptr) name = other_kinds;
  KindRecord* record = region_.take_kind();
  record->name.set(name);
  if (const std::uint64_t link = region_.link_to(record); link != 0)
    std::exchange(last_link_, &record->next)->set(link);
  records_[count_] = record;
  ++count_;
  return record;
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace threadvitals::ledger
