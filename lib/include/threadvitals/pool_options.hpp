// How a ThreadPool grows, queues and refuses.
//
//   auto options = tv::PoolOptions::fixed("orders", 8, 1000);
//   options.rejection = tv::Rejection::caller_runs;
//
//   auto from_dubbo = tv::PoolOptions::parse("threadpool=eager&threadname=rpc&threads=8&queues=100");
#pragma once

#include <threadvitals/detail/needs_cpp20.hpp>

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

#include <threadvitals/detail/export.h>
#include <threadvitals/pool_stats.hpp>
#include <threadvitals/task.hpp>

namespace threadvitals {

namespace detail {
/// The CPUs that this process may run on, or its cgroup's quota if that is less.
THREADVITALS_EXPORT std::size_t usable_cpus();

/// A std::size_t that remembers whether the program has set it.
class ThreadCount {
 public:
  ThreadCount() = default;
  template <class Number, std::enable_if_t<std::is_convertible_v<const Number&, std::size_t>, int> = 0>
  ThreadCount(const Number& threads) : threads_(static_cast<std::size_t>(threads)), is_set_(true) {}

  operator std::size_t() const noexcept { return threads_; }
  ThreadCount& operator+=(std::size_t more) noexcept { return *this = threads_ + more; }
  ThreadCount& operator-=(std::size_t fewer) noexcept { return *this = threads_ - fewer; }
  ThreadCount& operator*=(std::size_t factor) noexcept { return *this = threads_ * factor; }
  ThreadCount& operator/=(std::size_t divisor) noexcept { return *this = threads_ / divisor; }
  bool is_set() const noexcept { return is_set_; }

 private:
  std::size_t threads_ = usable_cpus();
  bool is_set_ = false;
};
}  // namespace detail

enum class Growth {
  queue_first,   ///< Goes past `core_threads` only when the queue is full, as the JDK does.
  threads_first  ///< Queues only when `max_threads` are busy.
};

enum class Rejection {
  abort,           ///< Throws `Rejected`.
  caller_runs,     ///< Runs the task on the submitting thread, with no hooks; after shutdown, drops it.
  discard,         ///< Drops the task.
  discard_oldest,  ///< Drops the queue's head to make room; with no queue, or after shutdown, the new task.
  block            ///< Waits for room; throws `Rejected` after shutdown, or if no thread can be started.
};

struct WorkerDeath {
  std::string pool;
  std::string thread_name;
  /// The label of the task that it was running, if any.
  std::string task;
  /// Null if the thread ended by pthread_exit or cancellation.
  std::exception_ptr exception;
};

struct THREADVITALS_EXPORT PoolOptions {
  /// The `pool` label, of 1 to 200 bytes. Threads are `<name>-<n>`.
  std::string name = "pool";
  /// Both default to the usable CPUs. If you set only one, the other moves as far as it must to allow that.
  detail::ThreadCount core_threads = detail::ThreadCount();
  detail::ThreadCount max_threads = detail::ThreadCount();
  /// 0 is a direct hand-off; `unbounded` has no limit. Memory is taken only as the queue fills.
  std::size_t queue_capacity = 1024;
  std::chrono::nanoseconds keep_alive = std::chrono::seconds(60);
  bool allow_core_timeout = false;
  Growth growth = Growth::queue_first;
  Rejection rejection = Rejection::abort;
  std::chrono::nanoseconds stuck_after = std::chrono::seconds(60);
  /// 0 is the system's.
  std::size_t stack_size = 0;

  /// Replaces `rejection`. Runs on the submitting thread, which gets whatever it throws.
  std::function<void(Task task, const PoolStats& stats)> on_rejected = nullptr;

  /// These run on the worker, under no lock. An exception from the first two is a worker death;
  /// one from the other three is logged. `error` is null if the task returned.
  std::function<void(std::string_view label)> before_task = nullptr;
  std::function<void(std::string_view label, std::exception_ptr error)> after_task = nullptr;
  std::function<void()> on_worker_start = nullptr;
  std::function<void()> on_worker_exit = nullptr;
  std::function<void(const WorkerDeath& death)> on_worker_death = nullptr;

  /// With every worker busy and the oldest queued task this old, the pool counts as exhausted although
  /// it has rejected nothing. 0 turns that off.
  std::chrono::nanoseconds exhausted_after = std::chrono::seconds(10);

  /// Wraps each task, to carry a context of your own. It is called on the submitting thread, which gets
  /// whatever it throws, and its result runs under `caller_runs` too. A result with no label keeps the
  /// task's.
  std::function<Task(Task task)> decorate_task = nullptr;

  /// A delayed task gets the rejection policy once the delayed and queued tasks together are this many more
  /// than `queue_capacity`. It may be `unbounded`.
  std::size_t delayed_capacity = 10'000;

  /// Dubbo's kinds. `cached` shrinks to `core` after `keep_alive`, `limited` never shrinks, and `eager`
  /// grows before it queues, with a queue of at least 1.
  static PoolOptions fixed(std::string name, std::size_t threads, std::size_t queue);
  static PoolOptions cached(std::string name, std::size_t core, std::size_t max, std::size_t queue);
  static PoolOptions limited(std::string name, std::size_t core, std::size_t max, std::size_t queue);
  static PoolOptions eager(std::string name, std::size_t core, std::size_t max, std::size_t queue);

  /// From Dubbo's `threadpool`, `threadname`, `corethreads`, `threads`, `queues` and `alive`: bare, in a
  /// whole URL, or in a properties or YAML file. Passes over other keys. Throws std::invalid_argument that
  /// names the line.
  static PoolOptions parse(std::string_view text);
};

}  // namespace threadvitals
