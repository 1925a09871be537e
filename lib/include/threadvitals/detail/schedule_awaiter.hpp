// What `ThreadPool::schedule` returns. Not for applications to name.
#pragma once

#include <coroutine>
#include <exception>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/detail/export.h>
#include <threadvitals/detail/context_ref.hpp>
#include <threadvitals/detail/task_label.hpp>
#include <threadvitals/task_options.hpp>

namespace threadvitals {
class ThreadPool;
}

namespace threadvitals::detail {

template <class Type>
concept Awaitable = requires(Type object) {
  object.await_ready();
}
|| requires(Type object) { std::move(object).operator co_await(); }
|| requires(Type object) { operator co_await(std::move(object)); };

template <class Type>
concept ResumesNobody = std::is_same_v<Type, std::suspend_never> || std::is_same_v<Type, std::suspend_always>;

/// The promise of a coroutine that no other can await, so that whoever started it goes on when it suspends.
template <class Promise>
concept NeverAwaited = ResumesNobody<decltype(std::declval<Promise&>().final_suspend())> &&
    !Awaitable<decltype(std::declval<Promise&>().get_return_object())>;

/// GCC lays out a coroutine's frame in order of declaration, so its variables lie ahead of the awaiter.
#ifdef __clang__
inline constexpr bool frames_are_ordered = false;
#else
inline constexpr bool frames_are_ordered = true;
#endif

class THREADVITALS_EXPORT ScheduleAwaiter {
 public:
  ScheduleAwaiter(ThreadPool& pool, std::string_view label, Priority priority, ContextRef context)
      : pool_(&pool), label_(label), priority_(priority), context_(std::move(context)) {}

  /// A copy, so that the awaiter is the newest object in the coroutine's frame.
  ScheduleAwaiter operator co_await() const { return *this; }

  bool await_ready() const noexcept { return false; }
  /// False if the coroutine goes on at once, on this thread.
  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> coroutine) {
    return suspend(coroutine, frames_are_ordered && NeverAwaited<Promise>);
  }
  bool await_suspend(std::coroutine_handle<> coroutine) { return suspend(coroutine, false); }
  void await_resume() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  bool suspend(std::coroutine_handle<> coroutine, bool is_all_that_leaves);

  ThreadPool* pool_;
  CopiedLabel label_;
  Priority priority_;
  /// Null if the task takes the thread's context.
  ContextRef context_;
  std::exception_ptr error_;
};

}  // namespace threadvitals::detail
