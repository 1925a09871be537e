#include <threadvitals/task.hpp>

#include <string>

#include "core/pool/tagging.hpp"
#include "core/reporting/label.hpp"
#include "core/reporting/thread_context.hpp"

namespace threadvitals {
namespace {

/// Holds a task and its kind on the heap, if they leave no room for the terms.
struct TaskOnHeap : detail::TakesRunner {
  struct Contents {
    Task task;
    std::string kind;
  };

  void operator()(detail::Runner& runner) const {
    if (!contents->kind.empty()) runner.running_kind(contents->kind);
    contents->task.run(runner);
  }
  ledger::TaskTag* tag() const noexcept { return contents->task.tag(); }
  void abandon(const std::exception_ptr& error) const { contents->task.abandon(error); }

  std::unique_ptr<Contents> contents;
};

}  // namespace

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

[[gnu::always_inline]] inline void Task::move_label(std::size_t distance) {
  char* const from = payload_ + function_size_;
  if (label_spilled()) {
    std::memmove(from + distance, from, sizeof(void*));
  } else if (function_size_ + distance + label_size_ > sizeof payload_) {
    char* spilled = new char[label_size_];
    std::memcpy(spilled, from, label_size_);
    std::memcpy(from + distance, &spilled, sizeof spilled);
  } else if (label_size_ > 0) {
    std::memmove(from + distance, from, label_size_);
  }
  function_size_ += static_cast<std::uint32_t>(distance);
}

void Task::set_terms(std::uint64_t deadline, std::string_view kind, detail::ContextRef context) {
  const pool::FittedLabel fitted(kind);
  kind = fitted.text();
  if (has_terms() && kind.empty()) {
    detail::ContextRef before = take_context();
    if (context.text == nullptr) context = std::move(before);
  } else {
    if (has_terms() || function_size_ + sizeof(Terms) + kind.size() > sizeof payload_ - sizeof(char*)) {
      auto contents = std::make_unique<TaskOnHeap::Contents>();
      contents->kind = std::exchange(kind, {});
      Task& inner = contents->task;
      Task outer(label(), TaskOnHeap{.contents = std::move(contents)});
      inner = std::exchange(*this, std::move(outer));
    }
    move_label(sizeof(Terms) + kind.size());
    kind.copy(payload_ + operations_->size + sizeof(Terms), kind.size());
  }
  const Terms terms{deadline, std::exchange(context.text, nullptr)};
  std::memcpy(payload_ + operations_->size, &terms, sizeof terms);
}

// The runner puts the thread's context back, so that it still shows if the task ends its worker.
void Task::apply_terms(detail::Runner& runner) noexcept {
  if (detail::ContextRef context = take_context(); context.text != nullptr)
    pool::exchange_context({context, std::move(context)});
  const std::size_t kind_at = operations_->size + sizeof(Terms);
  if (function_size_ > kind_at) runner.running_kind({payload_ + kind_at, function_size_ - kind_at});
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
