// How a task keeps its `TaskContext`. Not for applications to name.
#pragma once

#include <utility>

#include <threadvitals/detail/export.h>

namespace threadvitals::detail {

struct ContextText;

/// A counted reference to a context's text, or to none. Copies may be used by different threads.
class THREADVITALS_EXPORT ContextRef {
 public:
  /// The calling thread's context.
  static ContextRef current() noexcept;

  ContextRef() noexcept = default;
  /// Adds a reference.
  explicit ContextRef(ContextText* shared) noexcept : text(shared) {
    if (text != nullptr) retain();
  }
  ContextRef(const ContextRef& other) noexcept : ContextRef(other.text) {}
  ContextRef(ContextRef&& other) noexcept : text(std::exchange(other.text, nullptr)) {}
  ContextRef& operator=(ContextRef other) noexcept {
    std::swap(text, other.text);
    return *this;
  }
  ~ContextRef() {
    if (text != nullptr) release();
  }

  ContextText* text = nullptr;

 private:
  void retain() const noexcept;
  void release() const noexcept;
};

/// A thread's context, put aside while it has another.
struct SavedContext {
  ContextRef current;
  /// The context that the running task began with.
  ContextRef inherited;
};

/// Gives the calling thread that context and no other, and puts back what it had as the scope ends.
class THREADVITALS_EXPORT ContextScope {
 public:
  explicit ContextScope(const ContextRef& context) noexcept;
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  SavedContext outer_;
};

}  // namespace threadvitals::detail
