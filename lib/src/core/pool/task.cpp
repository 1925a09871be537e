#include <threadvitals/task.hpp>

#include "core/pool/tagging.hpp"
#include "core/reporting/label.hpp"
#include "core/reporting/thread_context.hpp"

namespace threadvitals {

void Task::operator()() {
  detail::Runner caller;
  if (!*this) throw std::bad_function_call();
  if (ledger::TaskTag* own = tag()) own->runner.set(pool::this_thread_as_runner());
  struct KeptContext {
    detail::SavedContext saved{detail::ContextRef(pool::thread_context.current),
                               detail::ContextRef(pool::thread_context.inherited)};
    ~KeptContext() { pool::leave_context(saved); }
  } kept;
  Task(std::move(*this)).run(caller);
}

void Task::set_label(std::string_view label) {
  using ledger::QueueSlot;
  constexpr std::size_t in_slot = offsetof(QueueSlot, operations);
  static_assert(in_slot + offsetof(Task, function_size_) == offsetof(QueueSlot, function_size) &&
                in_slot + offsetof(Task, label_size_) == offsetof(QueueSlot, label_size) &&
                in_slot + offsetof(Task, payload_) == offsetof(QueueSlot, payload) &&
                sizeof payload_ == sizeof(QueueSlot::payload));
  static_assert(max_label_size == ledger::max_label_bytes);
  const pool::FittedLabel fitted(label);
  const std::size_t size = fitted.text().size();
  char* place = payload_ + function_size_;
  if (function_size_ + size > sizeof payload_) {
    char* spilled = new (std::nothrow) char[size];
    if (spilled == nullptr) {
      // The constructor that called us has stored the function, and no destructor will follow.
      reset();
      throw std::bad_alloc();
    }
    std::memcpy(place, &spilled, sizeof spilled);
    place = spilled;
  }
  label_size_ = static_cast<std::uint32_t>(fitted.text().copy(place, size));
}

}  // namespace threadvitals
