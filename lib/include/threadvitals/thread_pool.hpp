// A thread pool that behaves as the JDK's ThreadPoolExecutor, and explains itself when it fills up.
//
//   tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 8, 1000));
//   std::future<int> total = pool.submit("price cart", [] { return 42; });
//   pool.execute("refresh", [] { refresh(); });
//
// Labels show in dumps and incidents, never in metrics. A small task costs no allocation, and a submit
// makes no system call while the workers are busy and the queue has room.
#pragma once

#include <threadvitals/detail/needs_cpp20.hpp>

#include <chrono>
#include <cstddef>
#include <future>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <threadvitals/detail/export.h>
#include <threadvitals/allow_agent.hpp>
#include <threadvitals/detail/promised.hpp>
#include <threadvitals/detail/schedule_awaiter.hpp>
#include <threadvitals/drain.hpp>
#include <threadvitals/periodic.hpp>
#include <threadvitals/pool_options.hpp>
#include <threadvitals/pool_stats.hpp>
#include <threadvitals/reconfigure.hpp>
#include <threadvitals/task.hpp>
#include <threadvitals/task_context.hpp>
#include <threadvitals/task_options.hpp>

namespace threadvitals {

namespace pool {
class Executor;
}

namespace detail {
/// What `{}` means in place of a label. It would fit a std::string_view and a `TaskOptions` equally well.
enum class EmptyLabel {};

/// For an adapter that learns only later how long a healthy task may take.
THREADVITALS_EXPORT void set_stuck_after(ThreadPool& pool, std::chrono::nanoseconds limit) noexcept;
}  // namespace detail

/// A task that was refused. `what()` gives the cause and the pool's numbers.
class THREADVITALS_EXPORT Rejected : public std::runtime_error {
 public:
  enum class Reason { exhausted, shutdown, spawn_failed };

  Rejected(Reason reason, const std::string& message) : std::runtime_error(message), reason_(reason) {}
  Reason reason() const noexcept { return reason_; }

 private:
  Reason reason_;
};

/// Any thread may call any member, the pool's own tasks and hooks too.
///
/// A function may be move-only, and may take a std::stop_token, which `shutdown_now` triggers.
/// In a forked child an inherited pool rejects every task as `shutdown`, and joins nothing.
class THREADVITALS_EXPORT ThreadPool {
 public:
  /// Throws std::invalid_argument that names the field.
  explicit ThreadPool(PoolOptions options = {});
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// Runs what is queued, and joins the workers. On one of those workers it cannot wait: the pool then
  /// drains in the background.
  ~ThreadPool();

  /// Applies the rejection policy if there is no room. An exception from the function is a worker death.
  template <detail::TaskFunction Function>
  void execute(std::string_view label, Function&& function) {
    execute(Task(label, std::forward<Function>(function)));
  }
  template <detail::TaskFunction Function>
  void execute(Function&& function) {
    execute(Task({}, std::forward<Function>(function)));
  }
  template <detail::TaskFunction Function>
  void execute(const TaskOptions& options, Function&& function) {
    execute_with(options, Task(options.label, std::forward<Function>(function)));
  }
  void execute(Task&& task);

  /// Returns false instead of applying the policy. The rejection is still counted and reported.
  template <detail::TaskFunction Function>
  bool try_execute(std::string_view label, Function&& function) {
    return try_execute(Task(label, std::forward<Function>(function)));
  }
  template <detail::TaskFunction Function>
  bool try_execute(Function&& function) {
    return try_execute(Task({}, std::forward<Function>(function)));
  }
  template <detail::TaskFunction Function>
  bool try_execute(const TaskOptions& options, Function&& function) {
    return try_execute_with(options, Task(options.label, std::forward<Function>(function)));
  }
  /// Leaves a refused task as it was.
  bool try_execute(Task&& task);

  /// The future carries any exception, and a task that is dropped breaks its promise. The task is
  /// counted, and its worker free, before the future is ready. So if the future is discarded, the
  /// result is destroyed on a worker that counts as free, and its destructor must not wait for the pool.
  template <detail::TaskFunction Function>
  std::future<detail::ResultOf<Function>> submit(std::string_view label, Function&& function) {
    detail::Promised<std::decay_t<Function>> promised(label, std::forward<Function>(function));
    auto future = promised.future();
    execute(Task(label, std::move(promised)));
    return future;
  }
  template <detail::TaskFunction Function>
  std::future<detail::ResultOf<Function>> submit(Function&& function) {
    return submit(std::string_view(), std::forward<Function>(function));
  }
  /// The future of a task that expires throws `Expired`.
  template <detail::TaskFunction Function>
  std::future<detail::ResultOf<Function>> submit(const TaskOptions& options, Function&& function) {
    detail::Promised<std::decay_t<Function>> promised(options.label, std::forward<Function>(function));
    auto future = promised.future();
    execute_with(options, Task(options.label, std::move(promised)));
    return future;
  }

  template <detail::TaskFunction Function>
  void execute(detail::EmptyLabel /*none*/, Function&& function) {
    execute(std::forward<Function>(function));
  }
  template <detail::TaskFunction Function>
  bool try_execute(detail::EmptyLabel /*none*/, Function&& function) {
    return try_execute(std::forward<Function>(function));
  }
  template <detail::TaskFunction Function>
  std::future<detail::ResultOf<Function>> submit(detail::EmptyLabel /*none*/, Function&& function) {
    return submit(std::forward<Function>(function));
  }

  /// Runs the function once in every period, until the result is destroyed or the pool shuts down. The first
  /// run comes after `options.delay` if there is one, or else after a period. Runs never overlap: times that
  /// pass while one is queued or running are skipped. An exception is a worker death, and the job goes on.
  ///
  /// Throws `Rejected` after shutdown, and std::invalid_argument unless the period is positive.
  template <detail::TaskFunction Function>
  [[nodiscard]] Periodic every(std::chrono::duration<double> period, const TaskOptions& options,
                               Function&& function) {
    return start_job(period, options, Task({}, std::forward<Function>(function)));
  }
  template <detail::TaskFunction Function>
  [[nodiscard]] Periodic every(std::chrono::duration<double> period, Function&& function) {
    return every(period, {}, std::forward<Function>(function));
  }

  /// `co_await pool.schedule()` goes on as a task of the pool, under its rejection policy. If that task is
  /// refused, or destroyed unrun, the `co_await` throws `Rejected` on the thread that does so.
  [[nodiscard]] detail::ScheduleAwaiter schedule(std::string_view label = {},
                                                 Priority priority = Priority::normal) {
    return {*this, label, priority, {}};
  }
  /// The task has that context, and the calling thread's own is neither read nor changed.
  [[nodiscard]] detail::ScheduleAwaiter schedule(const CoroutineContext& context, std::string_view label = {},
                                                 Priority priority = Priority::normal) {
    return {*this, label, priority, context.text_};
  }

  /// True once no task is queued or running, and their futures are ready. Tasks that wait for their time do
  /// not count.
  bool wait_idle(std::chrono::duration<double> timeout);

  /// Returns how many it started.
  std::size_t prestart_core_threads();

  /// Changes both, or throws std::invalid_argument and changes neither. Busy workers above the new
  /// maximum finish their task first.
  void resize(std::size_t core_threads, std::size_t max_threads);

  /// Refuses new tasks, and lets the queued ones run. Delayed tasks that are not yet due are dropped. To lose
  /// neither those nor follow-up tasks, call `drain` first.
  void shutdown();
  /// Also triggers the stop token, and returns the queued tasks by priority and age, then the delayed ones.
  std::vector<Task> shutdown_now();
  /// True once the pool has been shut down and its last worker has ended.
  bool await_termination(std::chrono::duration<double> timeout);

  PoolStats stats() const;

 private:
  friend void detail::set_stuck_after(ThreadPool& pool, std::chrono::nanoseconds limit) noexcept;
  friend detail::ScheduleAwaiter;

  void execute_with(const TaskOptions& options, Task&& task);
  bool try_execute_with(const TaskOptions& options, Task&& task);
  Periodic start_job(std::chrono::duration<double> period, const TaskOptions& options, Task&& function);

  std::shared_ptr<pool::Executor> executor_;
};

}  // namespace threadvitals
