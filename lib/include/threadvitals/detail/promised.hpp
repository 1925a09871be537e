// The task behind `ThreadPool::submit`. Not for applications.
#pragma once

#include <exception>
#include <future>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/detail/tagged_promise.hpp>
#include <threadvitals/task.hpp>

#if defined(__SANITIZE_THREAD__)
#define THREADVITALS_HAS_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define THREADVITALS_HAS_TSAN
#endif
#endif

#if defined(THREADVITALS_HAS_TSAN)
extern "C" void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);
#endif

namespace threadvitals::detail {

template <class Function>
using ResultOf = decltype(call(std::declval<std::decay_t<Function>&>(), std::declval<Runner&>()));

/// Unlike std::packaged_task, it lets the pool count the task and free its worker between the end of
/// the function and the moment that the future is ready.
template <class Function>
class Promised : public TakesRunner {
 public:
  using Result = ResultOf<Function>;

  template <class Argument>
  Promised(std::string_view label, Argument&& function)
      : function_(std::forward<Argument>(function)), tagged_(label) {}

#if defined(THREADVITALS_HAS_TSAN)
  /// ThreadSanitizer cannot see an exception's count of references. If the promise holds the last, it would
  /// report a race with whoever has caught the exception.
  ~Promised() {
    function_.reset();
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    static_cast<void>(std::promise<Result>(std::move(tagged_.promise)));
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  }
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): it is as noexcept as the function's own.
  Promised(Promised&&) = default;
#endif

  std::future<Result> future() { return tagged_.promise.get_future(); }
  ledger::TaskTag* tag() const noexcept { return tagged_.tag; }

  void operator()(Runner& runner) {
    runner.promised = true;
    std::exception_ptr error;
    try {
      if constexpr (std::is_void_v<Result>) {
        call(*function_, runner);
        finish(runner, error);
        tagged_.promise.set_value();
      } else {
        Result result = call(*function_, runner);
        finish(runner, error);
        tagged_.promise.set_value(std::forward<Result>(result));
      }
      return;
    } catch (...) {
      error = std::current_exception();
      // pthread_exit and cancellation unwind with an exception that is not C++'s, and must go on.
      if (!error) throw;
    }
    finish(runner, error);
    tagged_.promise.set_exception(std::move(error));
  }

  void abandon(const std::exception_ptr& error) {
    function_.reset();
    tagged_.promise.set_exception(error);
  }

 private:
  void finish(Runner& runner, const std::exception_ptr& error) {
    if (!function_) return;
    // Its destructor is the user's code too, and may take long.
    function_.reset();
    runner.finishing(error);
  }

  std::optional<Function> function_;
  TaggedPromise<Result> tagged_;
};

}  // namespace threadvitals::detail
