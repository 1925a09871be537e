// The part of `Executor` that waits for it to be idle, and shuts it down.
#include <algorithm>
#include <functional>
#include <utility>

#include "core/pool/executor.hpp"
#include "core/pool/worker.hpp"
#include "core/threading/race_detector.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {

bool Executor::is_idle() const noexcept {
  // The tail is read last, so that it includes whatever the finished tasks have submitted.
  const std::uint64_t ended = record_.finished.load() + record_.dropped.get();
  race_detector::acquire(&record_.finished);
  return ended == queue_.tail() + record_.handed_over.get() && !lists_.has_set_aside() &&
         std::ranges::none_of(workers_, &Worker::is_settling);
}

void Executor::notify_if_idle() noexcept {
  if (idle_watchers_ > 0 && is_idle()) became_idle_.notify_all();
}

// The worker has counted its task before it reads the watchers, and a watcher does the opposite.
void Executor::note_free_worker() noexcept {
  if (idle_watchers_ == 0) return;
  const std::lock_guard lock(mutex_);
  notify_if_idle();
}

bool Executor::wait_idle(std::chrono::steady_clock::time_point deadline) {
  if (account_.inherited()) return true;
  TaskList cancelled_runs;
  std::unique_lock lock(mutex_);
  catch_up_with_timer(cancelled_runs);
  ++idle_watchers_;
  const auto leave = [](std::atomic<unsigned>* watchers) { --*watchers; };
  const std::unique_ptr<std::atomic<unsigned>, decltype(leave)> watching(&idle_watchers_, leave);
  return became_idle_.wait_until(lock, deadline, [this] { return is_idle(); });
}

OpenWork Executor::drain_step() {
  const std::lock_guard lock(mutex_);
  const bool idle = is_idle();
  const ledger::Counts counts = account_.counts();
  // A worker that is making a future ready has no task in the counts.
  return {account_.name(), counts.submitted, std::max<std::uint64_t>(counts.active, idle ? 0 : 1),
          counts.queued, delayed_.size() - delayed_runs_};
}

void Executor::close() noexcept {
  if (queue_.closed()) return;
  queue_.close();
  record_.state.set(static_cast<std::uint64_t>(ledger::PoolState::shutting_down));
  publish_limits(threads());
  idle_workers_.wake_all();
  note_termination();
}

void Executor::shutdown() {
  if (account_.inherited()) return;
  TaskList dropped;
  const std::lock_guard lock(mutex_);
  catch_up_with_timer(dropped);
  drop_delayed(dropped);
  close();
  if (threads() == 0) start_missing_workers();
}

void Executor::take_backlog(std::vector<Task>& tasks, TaskList& emptied) {
  const auto hand_back = [&](Task& task) {
    tag_as_removed(task);
    tasks.push_back(std::move(task));
  };
  // Tasks that free workers are on their way to have counted as active, and still run.
  const auto waiting = static_cast<std::size_t>(std::max<std::int64_t>(backlog(), 0));
  if (lists_.in_use()) {
    lists_.absorb_queue();
    while (lists_.size() > 0 && tasks.size() < waiting) {
      ScheduledPtr last = lists_.take_last();
      hand_back(last->task);
      emptied.add(std::move(last));
    }
    std::reverse(tasks.begin(), tasks.end());
  } else {
    const std::uint64_t tail = queue_.tail();
    queue_.inspect(tail - waiting, tail, std::cref(hand_back));
  }
  record_.dropped.add(tasks.size());
}

std::vector<Task> Executor::shutdown_now() {
  if (account_.inherited()) return {};
  std::vector<Task> tasks;
  TaskList dropped;
  // A copy: a task that stops may destroy the pool while callbacks still run.
  std::stop_source stop = stop_;
  {
    const std::lock_guard lock(mutex_);
    const std::size_t delayed = delayed_.size();
    drop_delayed(dropped);
    close();
    drop_stale(dropped);
    tasks.reserve(static_cast<std::size_t>(std::max<std::int64_t>(backlog(), 0)) + delayed);
    take_backlog(tasks, dropped);
    dropped.for_each([&](ScheduledTask& each) {
      if (each.fate == ScheduledTask::Fate::shut_down) tasks.push_back(std::move(each.task));
    });
    note_termination();
    notify_if_idle();
  }
  stop.request_stop();
  return tasks;
}

bool Executor::await_termination(std::chrono::steady_clock::time_point deadline) {
  if (account_.inherited()) return true;
  std::unique_lock lock(mutex_);
  while (ledger::PoolState{record_.state.get()} != ledger::PoolState::terminated) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= deadline) return false;
    const bool stranded = threads() == 0 && !start_missing_workers();
    terminated_.wait_until(lock,
                           stranded ? std::min(deadline, now + std::chrono::milliseconds(10)) : deadline);
  }
  return true;
}

void Executor::drain_and_join() noexcept {
  const ledger::Uncancellable uncancellable;
  shutdown();
  const bool own_worker = Worker::current_pool() == account_.id();
  while (!own_worker && !await_termination(std::chrono::steady_clock::now() + std::chrono::seconds(1))) {
    // Tasks for which no thread can be started are destroyed with the queue.
    if (const std::lock_guard lock(mutex_); workers_.empty() && !start_missing_workers()) break;
  }

  std::optional<pthread_t> last;
  std::unique_ptr<Alarm> destroyed_after_unlock;
  {
    const std::lock_guard lock(mutex_);
    destroyed_after_unlock = std::move(alarm_);
    nobody_joins_ = true;
    last = std::exchange(last_ended_, std::nullopt);
    account_.close();
  }
  if (last) own_worker ? ::pthread_detach(*last) : ::pthread_join(*last, nullptr);
}

}  // namespace threadvitals::pool
