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

#include <threadvitals/detail/export.h>
#include <threadvitals/detail/context_ref.hpp>

namespace threadvitals {

/// Sets the calling thread's context until it is destroyed, in place of the one before. Each task that the
/// thread gives to a `ThreadPool` or wraps with a probe meanwhile runs with that context, and keeps it alive.
///
/// In a coroutine it may live across `co_await pool.schedule()`, and moves with the coroutine. Otherwise the
/// thread that made it must destroy it.
class THREADVITALS_EXPORT TaskContext {
 public:
  explicit TaskContext(std::string_view text);
  TaskContext(const TaskContext&) = delete;
  TaskContext& operator=(const TaskContext&) = delete;
  ~TaskContext();

  /// The calling thread's context, for a log line. Empty if it has none.
  static std::string current();

 private:
  detail::ContextRef own_;
  detail::SavedContext outer_;
};

/// Gives the task that the calling thread is running a new label, until the task ends. It works in a
/// `ThreadPool`, under a probe and in a group's handler, and does nothing elsewhere.
THREADVITALS_EXPORT void relabel(std::string_view label) noexcept;

}  // namespace threadvitals
