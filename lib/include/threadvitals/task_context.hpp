// Says whose request a thread is working on, in dumps, incidents and the live page.
//
//   void handle(const Request& request) {
//     const tv::TaskContext context("req=" + request.id);
//     tv::relabel(request.method + " " + request.path);
//     pool.submit("price cart", price_cart).get();  // this task has the context too, and so have its own
//   }
//
// Texts of more than 120 bytes are cut. Like labels, they never appear in metrics.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <threadvitals/detail/export.h>
#include <threadvitals/detail/context_ref.hpp>

namespace threadvitals {

/// Sets the calling thread's context until it is destroyed. Each task that the thread gives to a `ThreadPool`
/// or wraps with a probe meanwhile runs with that context, and keeps it alive. Dumps show one that is made
/// inside another as "outer > inner", but leave out an outer one with the same key, which is the text before
/// '='.
///
/// It belongs to the thread, so it must not live across a `co_await`: use a `CoroutineContext` there.
class THREADVITALS_EXPORT TaskContext {
 public:
  explicit TaskContext(std::string_view text);
  TaskContext(const TaskContext&) = delete;
  TaskContext& operator=(const TaskContext&) = delete;
  ~TaskContext();

  /// The calling thread's innermost context, for a log line. Empty if it has none.
  static std::string current();

 private:
  detail::ContextRef own_;
  detail::SavedContext outer_;
};

/// A request's name as a value, for code that shares its thread with other requests: a coroutine, a fiber or
/// a chain of callbacks. It may live across any wait, because no thread has it except during `run`, or in the
/// task that `pool.schedule(context)` makes. Any thread may use or copy it.
///
///   const tv::CoroutineContext context("req=" + id);
///   co_await timer.async_wait(asio::use_awaitable);
///   context.run([&] { pool.execute("price cart", price_cart); });
class THREADVITALS_EXPORT CoroutineContext {
 public:
  explicit CoroutineContext(std::string_view text);

  /// Calls the function with this as the thread's only context, and returns its result.
  template <class Function>
  decltype(auto) run(Function&& function) const {
    const detail::ContextScope scope(text_);
    return std::forward<Function>(function)();
  }

 private:
#if __cplusplus >= 202002L  // Before that, the name only stands for an error message.
  friend class ThreadPool;
#endif

  detail::ContextRef text_;
};

/// Gives the task that the calling thread is running a new label, until the task ends. It works in a
/// `ThreadPool`, under a probe and in a group's handler, and does nothing elsewhere.
THREADVITALS_EXPORT void relabel(std::string_view label) noexcept;

}  // namespace threadvitals
