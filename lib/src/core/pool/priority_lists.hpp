#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/pool/scheduled_task.hpp"
#include "core/pool/task_queue.hpp"
#include "ledger/clock.hpp"

namespace threadvitals::pool {

/// Where tasks with a priority or a stop token wait, and those that may soon expire: between the queue and
/// the workers.
///
///                              +--> high ----+
///     submitters --> queue ----+--> normal --+--> workers
///                              +--> low -----+
///
/// Such a task claims a position in the queue as any other does, so that admission and the ledger's counts
/// need not know of it. Whatever lies before that position then moves to the normal list. So every task in
/// the queue is newer than every listed one, and the queue is the rest of the normal list. While the lists
/// are empty, workers take from the queue without a lock.
///
/// The executor's mutex guards all but `in_use`.
class PriorityLists {
 public:
  /// A task that was taken out. `queued_at` is 0 if there was none.
  struct Taken {
    std::uint64_t queued_at = 0;
    /// Null if it came from the queue.
    ScheduledPtr listed = nullptr;
  };

  PriorityLists(TaskQueue& queue, ledger::PoolRecord& record, const ledger::Clock& clock)
      : queue_(queue), record_(record), clock_(clock) {}

  /// Any thread. It is set before tasks leave the queue for the lists. So whoever finds the queue empty, and
  /// after that finds this false, has missed no task.
  bool in_use() const noexcept { return in_use_.load(); }

  /// Lists a task for which the caller has claimed a position.
  void add(const TaskQueue::Claim& claim, ScheduledPtr task, std::uint64_t now) noexcept;
  /// Moves everything in the queue to the normal list.
  void absorb_queue() noexcept;

  /// These two move a task from the queue into the empty `plain`, and leave a listed one in the result.
  Taken take_next(Task& plain) noexcept;
  Taken take_oldest(Priority priority, Task& plain) noexcept;
  /// Takes a task that has expired by then, or been stopped, out of its list. Null if there is none. The
  /// lists stay in use until it has been taken, so that a worker comes for it.
  ScheduledTask* set_stale_aside(Instant now) noexcept;
  bool has_set_aside() const noexcept { return !set_aside_.empty(); }
  Taken take_set_aside() noexcept;
  /// The newest of the lowest priority. There must be one.
  ScheduledPtr take_last() noexcept;

  Instant next_deadline() const noexcept { return deadlines_.next_time(); }
  std::size_t size() const noexcept { return size_; }

  /// Shows `visit` at most `count` tasks, by priority and then by age.
  template <class Visit>
  void visit_first(std::size_t count, Visit visit) const {
    for (const TaskList& list : lists_) {
      for (const ScheduledTask* each = list.first(); each != nullptr && count > 0;
           each = each->next(), --count)
        visit(each->task);
    }
  }

 private:
  static constexpr unsigned max_overtaken = 32;

  bool has_waiting(Priority priority) const noexcept;
  void absorb_until(std::uint64_t end) noexcept;
  ScheduledPtr take(ScheduledTask& task) noexcept;
  ScheduledPtr unlink(ScheduledTask& task) noexcept;
  void link(ScheduledPtr task) noexcept;
  void publish() noexcept;

  /// Every worker reads it for every task, so it shares its cache line with nothing that changes.
  alignas(64) std::atomic<bool> in_use_{false};
  TaskQueue& queue_;
  ledger::PoolRecord& record_;
  const ledger::Clock& clock_;

  alignas(64) Timetable deadlines_;
  std::array<TaskList, 3> lists_;
  TaskList set_aside_;
  /// For each priority, how many tasks in a row have started while it had one waiting.
  std::array<unsigned, 3> overtaken_{};
  std::size_t size_ = 0;
  /// Made before a task leaves the queue, so that a failed allocation loses nothing.
  ScheduledPtr spare_;
};

}  // namespace threadvitals::pool
