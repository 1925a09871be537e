// Counts the threads and tasks of a oneTBB arena. Only the declarations change:
//
//   tv::ProbedArena arena({.name = "render"}, 8);  // was tbb::task_arena arena(8);
//   tv::ProbedTaskGroup group(arena);              // was tbb::task_group group;
//
//   arena.enqueue([] { render_tile(); });
//   arena.execute([&] { group.run("sky", [] { render_sky(); }); group.wait(); });
//
// oneTBB tells an observer of threads, but not of tasks. So work that does not pass through these two
// classes, such as the body of a parallel_for, is not counted unless it holds `arena.probe().task()`.
#pragma once

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/task_scheduler_observer.h>

#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/detail/probe_link.hpp>

namespace threadvitals {
namespace detail {

/// A thread belongs to the pool while it is in the arena.
class ArenaObserver final : tbb::task_scheduler_observer {
 public:
  ArenaObserver(tbb::task_arena& arena, ProbeLink link) : tbb::task_scheduler_observer(arena), link_(link) {
    observe(true);
  }
  ArenaObserver(const ArenaObserver&) = delete;
  ArenaObserver& operator=(const ArenaObserver&) = delete;
  ~ArenaObserver() override { observe(false); }

 private:
  // A caller of `execute` may only be handing work in, so it joins with its first task, if it runs one.
  void on_scheduler_entry(bool is_worker) override {
    if (is_worker) link_.join();
  }
  void on_scheduler_exit(bool /*is_worker*/) override { link_.leave(); }

  const ProbeLink link_;
};

template <class Function>
using IfTbbFunction = std::enable_if_t<std::is_invocable_v<const std::decay_t<Function>&>, int>;

}  // namespace detail

/// A task_arena with a probe. Any thread may call any member, and tasks may outlive it.
/// Calls through a plain `tbb::task_arena&` are not counted.
class ProbedArena : public tbb::task_arena {
 public:
  /// The other arguments are task_arena's, and `tbb::attach{}` watches the arena that this thread is in.
  /// It is initialised at once. Throws std::invalid_argument that names the field.
  ///
  /// Leave `max_threads` at 0 unless the arena is sure to get that many. Arenas share oneTBB's workers and
  /// keep slots for callers, and a pool that is below its maximum is exhausted only once no task starts.
  template <class... Arguments>
  explicit ProbedArena(ProbeOptions options, Arguments... arguments)
      : tbb::task_arena(arguments...),
        probe_(std::move(options)),
        observer_(*this, detail::ProbeLink(probe_)) {}

  template <class Function, detail::IfTbbFunction<Function> = 0>
  void enqueue(std::string_view label, Function&& function) {
    tbb::task_arena::enqueue(detail::ProbeLink(probe_).wrap(label, std::forward<Function>(function)));
  }
  template <class Function, detail::IfTbbFunction<Function> = 0>
  void enqueue(Function&& function) {
    tbb::task_arena::enqueue(detail::ProbeLink(probe_).wrap(std::forward<Function>(function)));
  }
  /// `ProbedTaskGroup::defer` has counted it.
  void enqueue(tbb::task_handle&& task) { tbb::task_arena::enqueue(std::move(task)); }

  PoolProbe& probe() noexcept { return probe_; }

 private:
  PoolProbe probe_;
  detail::ArenaObserver observer_;
};

/// A task_group whose tasks are counted by an arena's probe; a cancelled one counts as dropped. As ever, they
/// run in the arena that `run` is called in. It is as thread-safe as a task_group, and may outlive the arena.
class ProbedTaskGroup : public tbb::task_group {
 public:
  explicit ProbedTaskGroup(ProbedArena& arena) : link_(arena.probe()) {}
  ProbedTaskGroup(ProbedArena& arena, tbb::task_group_context& context)
      : tbb::task_group(context), link_(arena.probe()) {}

  template <class Function, detail::IfTbbFunction<Function> = 0>
  void run(std::string_view label, Function&& function) {
    tbb::task_group::run(link_.wrap(label, std::forward<Function>(function)));
  }
  template <class Function, detail::IfTbbFunction<Function> = 0>
  void run(Function&& function) {
    tbb::task_group::run(link_.wrap(std::forward<Function>(function)));
  }
  void run(tbb::task_handle&& task) { tbb::task_group::run(std::move(task)); }

  /// The task counts as queued from now on.
  template <class Function, detail::IfTbbFunction<Function> = 0>
  tbb::task_handle defer(std::string_view label, Function&& function) {
    return tbb::task_group::defer(link_.wrap(label, std::forward<Function>(function)));
  }
  template <class Function, detail::IfTbbFunction<Function> = 0>
  tbb::task_handle defer(Function&& function) {
    return tbb::task_group::defer(link_.wrap(std::forward<Function>(function)));
  }

  template <class Function, detail::IfTbbFunction<Function> = 0>
  tbb::task_group_status run_and_wait(std::string_view label, const Function& function) {
    return tbb::task_group::run_and_wait(link_.wrap(label, std::cref(function)));
  }
  template <class Function, detail::IfTbbFunction<Function> = 0>
  tbb::task_group_status run_and_wait(const Function& function) {
    return tbb::task_group::run_and_wait(link_.wrap(std::cref(function)));
  }
  tbb::task_group_status run_and_wait(tbb::task_handle&& task) {
    return tbb::task_group::run_and_wait(std::move(task));
  }

 private:
  const detail::ProbeLink link_;
};

}  // namespace threadvitals
