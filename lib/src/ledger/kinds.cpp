#include "ledger/kinds.hpp"

#include <new>
#include <span>
#include <utility>

namespace threadvitals::ledger {

Kinds::~Kinds() {
  for (KindRecord* record : std::span(records_).first(count_)) region_.give_back(record);
}

KindRecord* Kinds::find(std::string_view name) const noexcept {
  const std::size_t count = count_.load(std::memory_order_acquire);
  KindRecord* others = nullptr;
  for (KindRecord* record : std::span(records_).first(count)) {
    if (record->name.view() == name) return record;
    if (record->name.view() == other_kinds) others = record;
  }
  return count == records_.size() ? others : nullptr;
}

KindRecord* Kinds::find_or_add(std::string_view name) noexcept try {
  if (KindRecord* known = find(name)) return known;
  const std::lock_guard lock(mutex_);
  if (KindRecord* just_added = find(name)) return just_added;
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
