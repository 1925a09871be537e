// What `ThreadPool::schedule` returns. Not for applications to name.
#pragma once

#include <coroutine>
#include <exception>
#include <string_view>
#include <utility>

#include <threadvitals/detail/export.h>
#include <threadvitals/detail/context_ref.hpp>
#include <threadvitals/detail/task_label.hpp>
#include <threadvitals/task_options.hpp>

namespace threadvitals {
class ThreadPool;
}

namespace threadvitals::detail {

class THREADVITALS_EXPORT ScheduleAwaiter {
 public:
  ScheduleAwaiter(ThreadPool& pool, std::string_view label, Priority priority, ContextRef context)
      : pool_(&pool), label_(label), priority_(priority), context_(std::move(context)) {}

  /// A copy, since each wait has an error of its own.
  ScheduleAwaiter operator co_await() const { return *this; }

  bool await_ready() const noexcept { return false; }
  /// False if the coroutine goes on at once, on this thread.
  bool await_suspend(std::coroutine_handle<> coroutine);
  void await_resume() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  ThreadPool* pool_;
  CopiedLabel label_;
  Priority priority_;
  /// Null if the task takes the thread's context.
  ContextRef context_;
  std::exception_ptr error_;
};

}  // namespace threadvitals::detail
