#include <threadvitals/task_context.hpp>

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "core/reporting/label.hpp"
#include "core/reporting/thread_context.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals {
namespace {

/// False for an object in a coroutine's frame, which is on the heap. If the stack's bounds cannot be had,
/// nothing is on it: a context is then lost when a coroutine suspends, which is better than a wrong one.
bool is_on_own_stack(const void* object) noexcept {
  struct Stack {
    bool asked;
    void* low;
    std::size_t size;
  };
  static constinit thread_local Stack stack{};
  if (!std::exchange(stack.asked, true)) {
    const ledger::Uncancellable uncancellable;
    if (pthread_attr_t attributes; ::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
      ::pthread_attr_getstack(&attributes, &stack.low, &stack.size);
      ::pthread_attr_destroy(&attributes);
    }
  }
  return reinterpret_cast<std::uintptr_t>(object) - reinterpret_cast<std::uintptr_t>(stack.low) < stack.size;
}

}  // namespace

using pool::thread_context;

detail::ContextRef detail::ContextRef::current() noexcept { return ContextRef(thread_context.current); }

void detail::ContextRef::retain() const noexcept { text->references.fetch_add(1, std::memory_order_relaxed); }

void detail::ContextRef::release() const noexcept {
  if (text->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete text;
}

void pool::TaskDisplay::attach_display() noexcept {
  next_display_ = std::exchange(thread_context.displays, this);
}

void pool::TaskDisplay::detach_display() noexcept {
  TaskDisplay** link = &thread_context.displays;
  while (*link != this) link = &(*link)->next_display_;
  *link = next_display_;
}

pool::KeptLabels::KeptLabels() noexcept : outer_(std::exchange(thread_context.kept_labels, this)) {}

pool::KeptLabels::~KeptLabels() {
  thread_context.kept_labels = outer_;
  for (TaskDisplay* display = thread_context.displays; display != nullptr;
       display = display->next_display()) {
    if (const Entry* kept = find(*display)) display->show_label(kept->second);
  }
}

bool pool::KeptLabels::keep(TaskDisplay& display) noexcept try {
  if (find(display) == nullptr) labels_.emplace_back(&display, display.shown_label());
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

const pool::KeptLabels::Entry* pool::KeptLabels::find(const TaskDisplay& display) const noexcept {
  const auto found =
      std::find_if(labels_.begin(), labels_.end(), [&](const Entry& each) { return each.first == &display; });
  return found != labels_.end() ? &*found : nullptr;
}

detail::SavedContext pool::exchange_context(detail::SavedContext next) noexcept {
  std::swap(thread_context.current, next.current.text);
  std::swap(thread_context.lasting, next.lasting.text);
  for (TaskDisplay* display = thread_context.displays; display != nullptr; display = display->next_display())
    display->show_context(thread_context.text());
  return next;
}

void detail::suspend_context() noexcept {
  if (thread_context.current == thread_context.lasting) return;
  const ContextRef lasting(thread_context.lasting);
  pool::exchange_context({lasting, lasting});
}

TaskContext::TaskContext(std::string_view text)
    : own_(new detail::ContextText{std::string(pool::FittedLabel(text).text())}),
      outer_(pool::exchange_context(
          {own_, is_on_own_stack(this) ? own_ : detail::ContextRef(thread_context.lasting)})) {}

TaskContext::~TaskContext() {
  if (thread_context.current != own_.text && thread_context.lasting != own_.text) {
    own_.text->ended_early = true;
    return;
  }
  for (detail::ContextRef* outer : {&outer_.current, &outer_.lasting}) {
    if (outer->text != nullptr && outer->text->ended_early) *outer = {};
  }
  pool::exchange_context(std::move(outer_));
}

std::string TaskContext::current() { return std::string(thread_context.text()); }

void relabel(std::string_view label) noexcept {
  const pool::FittedLabel fitted(label);
  pool::KeptLabels* kept = thread_context.kept_labels;
  for (pool::TaskDisplay* display = thread_context.displays; display != nullptr;
       display = display->next_display()) {
    if (kept == nullptr || kept->keep(*display)) display->show_label(fitted.text());
  }
}

}  // namespace threadvitals
