#include <threadvitals/detail/tagged_promise.hpp>

#include <new>

#include "core/pool/tagging.hpp"
#include "core/reporting/label.hpp"

namespace threadvitals::detail {

static_assert(task_tag_bytes == sizeof(ledger::TaskTag) && future_state_bytes == ledger::future_state_bytes);

ledger::TaskTag* new_task_tag(std::string_view label) {
  const pool::FittedLabel fitted(label);
  const std::size_t size = fitted.text().size();
  const std::size_t offset = ledger::label_offset(size);
  auto* block = static_cast<char*>(::operator new(offset + task_tag_bytes + future_state_bytes));
  fitted.text().copy(block, size);
  auto* tag =
      ::new (block + offset) ledger::TaskTag{.check = {}, .label_size = {size}, .pool = {}, .runner = {}};
  tag->check.set(ledger::check_word<ledger::TaskTag>(pool::address_of(tag)));
  return tag;
}

void delete_task_tag(ledger::TaskTag* tag) noexcept {
  tag->check.set(0);
  ::operator delete(reinterpret_cast<char*>(tag) - ledger::label_offset(tag->label_size.get()));
}

}  // namespace threadvitals::detail
