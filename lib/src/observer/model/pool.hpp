#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace threadvitals::model {

using Time = std::chrono::system_clock::time_point;

/// The upper bounds, in seconds, of the wait and run histograms.
inline constexpr std::array<double, 22> duration_bounds{1e-5, 2.5e-5, 5e-5,  1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3,
                                                        5e-3, 0.01,   0.025, 0.05, 0.1,    0.25, 0.5,  1,
                                                        2.5,  5,      10,    25,   50,     100};

struct DurationHistogram {
  /// Not cumulative; the last counts what lies above every bound.
  std::array<std::uint64_t, duration_bounds.size() + 1> counts{};
  double sum_seconds = 0;
};

/// What a busy worker is doing. The label is the application's bytes: any of them, or none.
struct RunningTask {
  std::string label;
  double seconds = 0;
  /// With the worker's id, tells this task from the worker's next one.
  std::uint64_t serial = 0;
  /// Declared long-lived, so never stuck.
  bool exempt = false;
  /// Whose request it is: the application's bytes, or none.
  std::string context;
};

/// The times of a pool's tasks of one kind.
struct TaskKind {
  /// Unique in its pool, and valid UTF-8.
  std::string name;
  DurationHistogram wait;
  DurationHistogram run;
};

struct Worker {
  /// As the process itself sees it; 0 while the thread is starting.
  int namespace_thread_id = 0;
  std::optional<RunningTask> task;
};

enum class PoolKind { thread_pool, probe, group };
/// An inferred pool was found by watching where threads wait. It has no counts of tasks, and no limits.
enum class PoolOrigin { declared, inferred };
enum class PoolState { running, shutting_down, terminated };

struct Rejections {
  std::uint64_t exhausted = 0;
  std::uint64_t shutdown = 0;
  std::uint64_t spawn_failed = 0;
};

struct WorkerDeaths {
  std::uint64_t exception = 0;
  std::uint64_t thread_exit = 0;
  std::uint64_t vanished = 0;
  /// Only an inferred pool has these, and no others.
  std::uint64_t signal = 0;
};

/// The figures of an inferred pool that cannot be measured.
struct UnknownFigures {
  /// With the age of the oldest task, and the busy and saturated time.
  bool active = false;
  bool queue = false;
  /// With the replacements.
  bool deaths = false;
};

/// The upper bounds of the histogram of batch sizes.
inline constexpr std::array<double, 13> batch_bounds{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096};

/// A key of an executor group that has messages waiting. Its texts are the application's bytes.
struct Key {
  std::string name;
  std::uint64_t queued = 0;
  double oldest_queued_seconds = 0;
  /// Nothing unless it is halted.
  std::optional<double> halted_seconds;
  /// The exception that halted it.
  std::string failure;
};

/// What an executor group has beyond any pool. Its pool's tasks are messages, and its workers lanes.
struct Group {
  /// The limit on each key's queue; nothing if unbounded.
  std::optional<std::uint64_t> key_capacity;
  /// Those with messages, waiting or in a handler.
  std::uint64_t keys = 0;
  std::uint64_t halted_keys = 0;
  std::uint64_t in_handlers = 0;
  /// Producers that have waited long for room, and still do.
  std::uint64_t stalled_producers = 0;
  std::uint64_t failed_batches = 0;
  /// Not cumulative; the last counts what lies above every bound.
  std::array<std::uint64_t, batch_bounds.size() + 1> batch_counts{};
  std::uint64_t batch_sum = 0;
  /// Up to ten halted keys and ten others, deepest first.
  std::vector<Key> deepest_keys;
};

/// One pool at one moment.
struct Pool {
  /// Never used again within its process, unlike the name.
  std::uint64_t id = 0;
  /// Unique among the process's live pools, and valid UTF-8.
  std::string name;
  PoolKind kind = PoolKind::thread_pool;
  PoolState state = PoolState::running;

  std::uint64_t threads = 0;
  std::uint64_t active = 0;
  std::uint64_t largest = 0;
  std::uint64_t core_threads = 0;
  /// 0 if a probe was not told.
  std::uint64_t max_threads = 0;
  std::uint64_t queued = 0;
  /// Nothing if unbounded.
  std::optional<std::uint64_t> queue_capacity;
  /// Whether one more task would start a thread.
  bool can_grow = false;
  /// The oldest queued task is past the pool's `exhausted_after`, and either every worker is busy or, in a
  /// probe, no task has started for that long.
  bool backlogged = false;

  std::uint64_t submitted = 0;
  std::uint64_t completed = 0;
  std::uint64_t failed = 0;
  std::uint64_t dropped = 0;
  /// Those of the dropped tasks whose deadline had passed or whose token had fired.
  std::uint64_t expired = 0;
  Rejections rejected;
  WorkerDeaths deaths;
  std::uint64_t replacements = 0;

  double stuck_after_seconds = 0;
  std::uint64_t stuck_tasks = 0;
  double oldest_queued_seconds = 0;
  double oldest_running_seconds = 0;
  double busy_seconds = 0;
  double saturated_seconds = 0;
  DurationHistogram wait;
  DurationHistogram run;

  std::vector<Worker> workers;
  /// Absent for other kinds, and in an exhaustion that the group itself reported.
  std::optional<Group> group;
  std::vector<TaskKind> kinds;
  /// The labels at the head of a thread pool's queue, next first. Only a dump has them.
  std::vector<std::string> queued_labels;
  /// Where a thread pool's record is in its process; 0 if that is not known.
  std::uint64_t record_address = 0;
  PoolOrigin origin = PoolOrigin::declared;
  UnknownFigures unknown;
  /// Of an inferred pool: no worker is free, and nothing shows that it could grow.
  bool is_saturated = false;

  bool is_declared() const { return origin == PoolOrigin::declared; }
};

/// Whether a worker's task has run past its pool's `stuck_after`.
inline bool is_stuck(const Pool& pool, const Worker& worker) {
  return worker.task && !worker.task->exempt && pool.stuck_after_seconds > 0 &&
         worker.task->seconds > pool.stuck_after_seconds;
}

/// A pool that had no room for a task, as it stood then.
struct Exhaustion {
  enum class Trigger {
    rejected,  ///< The policy was invoked.
    blocked,   ///< A submitter had to wait.
    backlog    ///< See `Pool::backlogged`.
  };
  Time time;
  Trigger trigger = Trigger::rejected;
  /// Has no histograms, and lists only busy workers.
  Pool pool;
};

struct WorkerDeath {
  enum class Cause { exception, thread_exit, vanished, signal };
  Time time;
  Cause cause = Cause::exception;
  std::uint64_t pool_id = 0;
  std::string pool;
  int namespace_thread_id = 0;
  /// Nothing if it died between tasks.
  std::optional<RunningTask> task;
  /// Demangled; both are empty unless the cause is an exception.
  std::string exception_type;
  std::string exception_message;
  /// The one that killed a worker process, whose pid is then the thread id.
  int signal = 0;
};

/// What has happened in a process's pools since the last look.
struct PoolEvents {
  std::vector<Exhaustion> exhaustions;
  std::vector<WorkerDeath> deaths;
};

}  // namespace threadvitals::model
