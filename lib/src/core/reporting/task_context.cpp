#include <threadvitals/task_context.hpp>

#include <algorithm>
#include <new>

#include "core/reporting/label.hpp"
#include "core/reporting/thread_context.hpp"
#include "ledger/layout.hpp"

namespace threadvitals {
namespace {

/// The outer contexts and then the text. If they do not all fit, the outermost are left out.
std::string nested_text(std::string_view outer, std::string_view text) {
  constexpr std::string_view separator = " > ";
  const std::size_t equals = text.find('=');
  const std::string_view key = equals == text.npos ? std::string_view() : text.substr(0, equals + 1);
  std::string shown(text);
  while (!outer.empty()) {
    const std::size_t split = outer.rfind(separator);
    const std::string_view part = split == outer.npos ? outer : outer.substr(split + separator.size());
    outer = outer.substr(0, split == outer.npos ? 0 : split);
    // A request that starts the next one, as an accept loop does, is no part of that one's name.
    if (part == text || (!key.empty() && part.starts_with(key))) continue;
    if (part.size() + separator.size() + shown.size() > ledger::max_label_bytes) break;
    shown.insert(0, shown.empty() ? "" : separator).insert(0, part);
  }
  return shown;
}

/// The thread's context, once it is rid of those that a coroutine left behind and then ended elsewhere.
detail::ContextText* live_context() noexcept {
  detail::ContextText* const inherited = pool::thread_context.inherited;
  detail::ContextText* live = pool::thread_context.current;
  while (live != nullptr && live != inherited && live->ended)
    live = live->outer.text != nullptr ? live->outer.text : inherited;
  if (live != pool::thread_context.current)
    pool::exchange_context({detail::ContextRef(live), detail::ContextRef(inherited)});
  return live;
}

detail::ContextText* new_thread_context(std::string_view text) {
  // Contexts that each replace the one before must not keep them all alive.
  constexpr std::size_t most_links = 32;
  detail::ContextText* outer = live_context();
  const bool linked =
      outer != nullptr && outer != pool::thread_context.inherited && outer->depth < most_links;
  return new detail::ContextText{.text = std::string(text),
                                 .shown = nested_text(pool::thread_context.text(), text),
                                 .outer = detail::ContextRef(linked ? outer : nullptr),
                                 .depth = linked ? outer->depth + 1 : 0};
}

}  // namespace

using pool::thread_context;

detail::ContextRef detail::ContextRef::current() noexcept { return ContextRef(live_context()); }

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
  std::swap(thread_context.inherited, next.inherited.text);
  for (TaskDisplay* display = thread_context.displays; display != nullptr; display = display->next_display())
    display->show_context(thread_context.text());
  return next;
}

detail::ContextScope::ContextScope(const ContextRef& context) noexcept
    : outer_(pool::exchange_context({context, context})) {}

detail::ContextScope::~ContextScope() { pool::exchange_context(std::move(outer_)); }

CoroutineContext::CoroutineContext(std::string_view text) {
  const std::string fitted(pool::FittedLabel(text).text());
  text_ = detail::ContextRef(new detail::ContextText{.text = fitted, .shown = fitted});
}

TaskContext::TaskContext(std::string_view text)
    : own_(new_thread_context(pool::FittedLabel(text).text())),
      outer_(pool::exchange_context({own_, detail::ContextRef(thread_context.inherited)})) {}

TaskContext::~TaskContext() {
  const bool is_innermost = live_context() == own_.text;
  own_.text->ended = true;
  if (!is_innermost) {
    own_.text->ended_early = true;
    return;
  }
  for (detail::ContextRef* outer : {&outer_.current, &outer_.inherited}) {
    if (outer->text != nullptr && outer->text->ended_early) *outer = {};
  }
  pool::exchange_context(std::move(outer_));
}

std::string TaskContext::current() {
  const detail::ContextText* const context = live_context();
  return context != nullptr ? context->text : std::string();
}

void relabel(std::string_view label) noexcept {
  const pool::FittedLabel fitted(label);
  pool::KeptLabels* kept = thread_context.kept_labels;
  for (pool::TaskDisplay* display = thread_context.displays; display != nullptr;
       display = display->next_display()) {
    if (kept == nullptr || kept->keep(*display)) display->show_label(fitted.text());
  }
}

}  // namespace threadvitals
