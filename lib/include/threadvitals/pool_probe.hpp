// Watches a pool that you already have.
//
//   tv::PoolProbe probe({.name = "io", .max_threads = 8});
//   asio::post(pool, probe.wrap("load cart", [] { load_cart(); }));
//
//   auto running = probe.task("GetCart");  // where there is nothing to wrap
//
// A task costs three reads of the clock and a few stores to memory that only its thread writes. The probe
// sees only what passes through it, and the age of the queue assumes first in, first out.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/detail/export.h>
#include <threadvitals/allow_agent.hpp>
#include <threadvitals/detail/wrapped.hpp>
#include <threadvitals/pool_stats.hpp>
#include <threadvitals/task_context.hpp>

struct threadvitals_probe;

namespace threadvitals {

namespace detail {
class ProbeLink;
}

struct ProbeOptions {
  /// The `pool` label, of 1 to 200 bytes.
  std::string name = "pool";
  /// 0 if unknown.
  std::size_t max_threads = 0;
  std::size_t queue_capacity = unbounded;
  std::chrono::nanoseconds stuck_after = std::chrono::seconds(60);
  /// With every worker busy and the oldest queued task this old, the pool counts as exhausted.
  /// 0 turns that off.
  std::chrono::nanoseconds exhausted_after = std::chrono::seconds(10);
};

/// Any thread may call any member. Wrappers and guards may outlive the probe.
/// In a forked child an inherited probe goes on working, and counts from zero.
class THREADVITALS_EXPORT PoolProbe {
 public:
  /// A task that runs until this is destroyed, on any thread. It fails if an exception destroys it.
  /// If the thread that began it ends first, that is a worker death.
  class THREADVITALS_EXPORT TaskGuard {
   public:
    TaskGuard() = default;
    TaskGuard(TaskGuard&& other) noexcept { *this = std::move(other); }
    TaskGuard& operator=(TaskGuard&& other) noexcept;
    ~TaskGuard();

    /// Exempts this task from `stuck_after`, but not a task that runs inside it or goes on after it.
    void long_lived() noexcept;
    /// Counts the task as failed although nothing is thrown.
    void fail() noexcept { failed_ = true; }

   private:
    friend PoolProbe;
    void end() noexcept;

    detail::RunningTask task_;
    bool failed_ = false;
  };

  /// A thread's membership of the pool, which must end on that thread. An exception through it is a
  /// worker death.
  class THREADVITALS_EXPORT WorkerGuard {
   public:
    WorkerGuard() = default;
    WorkerGuard(WorkerGuard&& other) noexcept { *this = std::move(other); }
    WorkerGuard& operator=(WorkerGuard&& other) noexcept;
    ~WorkerGuard();

   private:
    friend PoolProbe;
    void end() noexcept;

    pool::ProbeThread* thread_ = nullptr;
    int exceptions_ = 0;
  };

  /// Throws std::invalid_argument that names the field.
  explicit PoolProbe(ProbeOptions options = {});
  PoolProbe(const PoolProbe&) = delete;
  PoolProbe& operator=(const PoolProbe&) = delete;
  ~PoolProbe();

  /// Counts a task as queued now, active while the result is called, and dropped if it never is.
  ///
  /// The result forwards arguments, results and exceptions, and is const-callable and copyable if the
  /// function is. Copies share one place in the queue, and a further call is a new task. A call inside
  /// another is counted, but is no second active worker. A call must return on the thread that made it:
  /// on a fiber that may move, use `task`.
  template <class Function>
  [[nodiscard]] detail::Wrapped<std::decay_t<Function>> wrap(std::string_view label, Function&& function) {
    return {label, [&] { return enqueue(); }, std::forward<Function>(function)};
  }
  template <class Function>
  [[nodiscard]] detail::Wrapped<std::decay_t<Function>> wrap(Function&& function) {
    return wrap({}, std::forward<Function>(function));
  }
  /// The task's times also go into the histograms of its kind. A pool keeps 32 kinds apart.
  template <class Function>
  [[nodiscard]] detail::Wrapped<std::decay_t<Function>, detail::LabelAndKind> wrap(std::string_view label,
                                                                                   std::string_view kind,
                                                                                   Function&& function) {
    return {std::pair(label, kind), [&] { return enqueue(); }, std::forward<Function>(function)};
  }

  [[nodiscard]] TaskGuard task(std::string_view label = {}) noexcept;
  [[nodiscard]] TaskGuard task(std::string_view label, std::string_view kind) noexcept;

  /// Makes this thread a worker now, rather than with its first task.
  [[nodiscard]] WorkerGuard worker() noexcept;

  /// The pool refused a task for lack of room: counted, and reported as an exhaustion. If the task that
  /// this thread wrapped last is destroyed here unrun, before or after, it is not also submitted and dropped.
  void rejected() noexcept;
  /// The queue's depth, which from now on replaces the count of wrapped tasks.
  void set_queued(std::size_t tasks) noexcept;
  /// The pool's size, which from now on replaces the count of threads that have worked for it.
  void set_threads(std::size_t threads) noexcept;
  void set_max_threads(std::size_t threads) noexcept;
  /// Reports a death that the probe has not seen. `label` names the task that the worker died in, and is
  /// empty if there was none. In a `catch` block, the cause is that exception.
  void worker_died(std::string_view label) noexcept;

  PoolStats stats() const;

 private:
  friend detail::ProbeLink;
  friend ::threadvitals_probe;
  struct State;
  /// Its id in this process's ledger; 0 if memory is short.
  std::uint64_t id() noexcept;
  detail::Queued enqueue() noexcept;

  std::unique_ptr<State> state_;
};

}  // namespace threadvitals
