// The calling thread's `TaskContext`, and the worker slots that show it.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <threadvitals/detail/context_ref.hpp>

namespace threadvitals::detail {

struct ContextText {
  const std::string text;
  /// What dumps show: the text, after those of the contexts around it.
  const std::string shown;
  /// The context around it, if the same task made that one, and how many there are.
  const ContextRef outer = {};
  const std::size_t depth = 0;
  std::atomic<std::size_t> references{0};
  /// Its `TaskContext` has ended, perhaps on another thread. Only the tasks that it was given to keep it.
  std::atomic<bool> ended{false};
  /// Its `TaskContext` ended while a later one was in force, so that one must not bring it back.
  std::atomic<bool> ended_early{false};
};

}  // namespace threadvitals::detail

namespace threadvitals::pool {

/// Shows a thread's task in a worker slot. A thread has one for each pool or probe that it works for, and
/// only that thread calls it.
class TaskDisplay {
 public:
  virtual ~TaskDisplay() = default;

  /// The texts are within the ledger's limit.
  virtual void show_label(std::string_view label) noexcept = 0;
  virtual void show_context(std::string_view context) noexcept = 0;
  /// May throw std::bad_alloc.
  virtual std::string shown_label() = 0;

  /// Add it to the calling thread's displays, and remove it.
  void attach_display() noexcept;
  void detach_display() noexcept;
  TaskDisplay* next_display() const noexcept { return next_display_; }

 private:
  TaskDisplay* next_display_ = nullptr;
};

/// Put one around a task that runs inside another, in that one's slot. If the inner task calls `relabel`, the
/// outer one gets its label back as this is destroyed.
class KeptLabels {
 public:
  KeptLabels() noexcept;
  KeptLabels(const KeptLabels&) = delete;
  KeptLabels& operator=(const KeptLabels&) = delete;
  ~KeptLabels();

  /// Call it before a label changes. False if memory is short.
  bool keep(TaskDisplay& display) noexcept;

 private:
  using Entry = std::pair<const TaskDisplay*, std::string>;
  const Entry* find(const TaskDisplay& display) const noexcept;

  KeptLabels* const outer_;
  std::vector<Entry> labels_;
};

/// Plain pointers, so that it needs no destructor and can be used until the thread's very end.
struct ThreadContext {
  /// As in `SavedContext`. Each holds a reference.
  detail::ContextText* current;
  detail::ContextText* inherited;
  TaskDisplay* displays;
  /// The innermost, or null.
  KeptLabels* kept_labels;

  std::string_view text() const noexcept { return current != nullptr ? current->shown : std::string_view(); }
  bool is_set() const noexcept { return current != nullptr || inherited != nullptr; }
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadContext thread_context{};

/// Gives the thread another context, shows it, and returns the one that it had.
detail::SavedContext exchange_context(detail::SavedContext next) noexcept;

// Whoever runs a task calls these around it, so that no context passes from one task to the next. With no
// context on either side they cost a few loads.

[[gnu::always_inline]] inline void enter_context(const detail::ContextRef& of_task,
                                                 detail::SavedContext& outer) noexcept {
  if (of_task.text != nullptr || thread_context.is_set()) [[unlikely]]
    outer = exchange_context({of_task, of_task});
}

[[gnu::always_inline]] inline void leave_context(detail::SavedContext& outer) noexcept {
  if (thread_context.current != outer.current.text || thread_context.inherited != outer.inherited.text)
      [[unlikely]]
    exchange_context(std::move(outer));
}

[[gnu::always_inline]] inline void clear_context() noexcept {
  if (thread_context.is_set()) [[unlikely]]
    exchange_context({});
}

}  // namespace threadvitals::pool
