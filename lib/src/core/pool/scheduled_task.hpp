// A task that waits outside the queue, and the two containers that it waits in. The executor's mutex guards
// those of them that belong to a pool.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>

#include <threadvitals/task.hpp>
#include <threadvitals/task_options.hpp>

#include "ledger/tags.hpp"

namespace threadvitals::pool {

class Executor;
class ScheduledTask;

using Instant = std::chrono::steady_clock::time_point;
using ScheduledPtr = std::unique_ptr<ScheduledTask>;

inline bool is_overdue(const Task& task, std::uint64_t now) noexcept {
  return task.deadline() != 0 && now >= task.deadline();
}

/// Destroys the task unrun, and tells its future that it has expired. An empty one is left alone.
void abandon_expired(Task& task, bool was_stopped) noexcept;

/// Tasks in order of a time. It owns none of them, and adding one allocates nothing: a task brings its node,
/// or takes the one that was reserved.
class Timetable {
 public:
  using Map = std::multimap<Instant, ScheduledTask*>;

  void reserve();
  /// A task whose stop token has been triggered comes first, whatever its time.
  void add(ScheduledTask& task, Instant time) noexcept;
  /// These two do nothing for a task that is in no timetable.
  static void remove(ScheduledTask& task) noexcept;
  static void move_to_front(ScheduledTask& task) noexcept;

  /// Null if no task's time has come by then.
  ScheduledTask* first_due(Instant now) const noexcept {
    return !map_.empty() && map_.begin()->first <= now ? map_.begin()->second : nullptr;
  }
  /// `Instant::max()` if it is empty.
  Instant next_time() const noexcept { return map_.empty() ? Instant::max() : map_.begin()->first; }
  std::size_t size() const noexcept { return map_.size(); }

 private:
  Map map_;
  Map::node_type reserved_;
};

/// Never destroy one under the executor's mutex: that runs the task's destructor, and waits for its stop
/// callback, which takes the mutex.
class ScheduledTask {
 public:
  /// For a plain task, which has been moved out of the queue.
  ScheduledTask() = default;
  /// The task itself moves in only when it is accepted.
  ScheduledTask(Executor& executor, const TaskOptions& options, Instant due_at);
  ScheduledTask(const ScheduledTask&) = delete;
  ScheduledTask& operator=(const ScheduledTask&) = delete;
  ~ScheduledTask();

  bool stopped() const noexcept { return stop_token_.stop_requested(); }
  bool may_expire() const noexcept { return deadline != Instant::max() || stop_token_.stop_possible(); }
  bool stale() const noexcept {
    return stopped() || (deadline != Instant::max() && std::chrono::steady_clock::now() >= deadline);
  }
  /// In its `TaskList`.
  const ScheduledTask* next() const noexcept { return next_; }

  /// Why it will not run, which its future is told when this is destroyed.
  enum class Fate { none, expired, shut_down };

  Task task;
  std::uint64_t queued_at = 0;
  Priority priority = Priority::normal;
  /// Its time to start.
  Instant due;
  Instant deadline = Instant::max();
  Fate fate = Fate::none;
  /// A run of a periodic job. While it waits for its time, nobody counts on it.
  bool periodic = false;

 private:
  friend Timetable;
  friend class TaskList;

  struct OnStop {
    void operator()() const noexcept;
    std::weak_ptr<Executor> executor;
    ScheduledTask* task;
  };

  /// The list's links, for observers and for us.
  ledger::ListedTask listed_{};
  ScheduledTask* previous_ = nullptr;
  ScheduledTask* next_ = nullptr;

  /// It has the node while it is in no timetable, and otherwise a place.
  Timetable::Map::node_type node_;
  Timetable* timetable_ = nullptr;
  Timetable::Map::iterator place_;

  std::stop_token stop_token_;
  std::optional<std::stop_callback<OnStop>> on_stop_;
};

/// Owns its tasks, and never allocates. A local one that is declared before a lock takes tasks out from
/// under that lock.
class TaskList {
 public:
  TaskList() = default;
  TaskList(const TaskList&) = delete;
  TaskList& operator=(const TaskList&) = delete;
  ~TaskList() {
    while (first_ != nullptr) remove(*first_);
  }

  bool empty() const noexcept { return first_ == nullptr; }
  ScheduledTask* first() const noexcept { return first_; }
  ScheduledTask* last() const noexcept { return last_; }
  /// The address of the first `ledger::ListedTask`, or 0.
  std::uint64_t address() const noexcept { return address_for_observers(first_); }

  void add(ScheduledPtr task) noexcept;
  ScheduledPtr remove(ScheduledTask& task) noexcept;

  template <class Visit>
  void for_each(Visit visit) const {
    for (ScheduledTask* task = first_; task != nullptr; task = task->next_) visit(*task);
  }

 private:
  static std::uint64_t address_for_observers(const ScheduledTask* task) noexcept;
  void link(ScheduledTask* before, ScheduledTask* after) noexcept;

  ScheduledTask* first_ = nullptr;
  ScheduledTask* last_ = nullptr;
};

}  // namespace threadvitals::pool
