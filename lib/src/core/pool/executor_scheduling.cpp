// The part of `Executor` that delays tasks and lets them expire.
#include <algorithm>
#include <system_error>
#include <utility>

#include "core/pool/executor.hpp"

namespace threadvitals::pool {

std::optional<Refusal> Executor::offer_at(Instant due, Task& task, ScheduledPtr& terms) {
  if (account_.inherited()) return Refusal{ledger::RejectReason::shutdown};
  const std::lock_guard lock(mutex_);
  if (queue_.closed()) return Refusal{ledger::RejectReason::shutdown};
  if (!alarm_) {
    try {
      alarm_ = std::make_unique<Alarm>([this] { on_alarm(); });
    } catch (const std::system_error& error) {
      return Refusal{ledger::RejectReason::spawn_failed, error.code().value()};
    }
  }
  const Instant before = delayed_.next_time();
  terms->task = std::move(task);
  delayed_.add(*terms.release(), due);
  if (delayed_.next_time() < before) alarm_->set(delayed_.next_time());
  return std::nullopt;
}

// A due task has been accepted already, and its submitter is not there to be refused or held up. So it joins
// even a full queue. One that has been stopped does too: a worker drops it, as its destructor is user code.
bool Executor::queue_due_tasks(std::size_t most, TaskList& cancelled_runs) noexcept try {
  const Instant now = std::chrono::steady_clock::now();
  for (std::size_t count = 0; count < most; ++count) {
    ScheduledTask* task = delayed_.first_due(now);
    if (task == nullptr) break;
    if (task->periodic && task->stopped()) {
      cancelled_runs.add(take_delayed(*task));
      continue;
    }
    const std::uint64_t ticks = account_.clock().now();
    const TaskQueue::Claim claim = claim_past_capacity(ticks);
    list(claim, take_delayed(*task), ticks);
    idle_workers_.wake_one();
    if (threads() < core_) start_worker(nullptr, 0);
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void Executor::on_alarm() noexcept {
  constexpr std::chrono::milliseconds retry_after{50};
  // Submitters and other pools get their turn between batches.
  constexpr std::size_t batch = 256;
  TaskList cancelled_runs;
  const std::lock_guard lock(mutex_);
  if (!alarm_) return;
  const bool queued = queue_due_tasks(batch, cancelled_runs);
  const bool has_threads = start_missing_workers();
  const Instant retry_at = std::chrono::steady_clock::now() + retry_after;
  alarm_->set(queued ? std::min(delayed_.next_time(), has_threads ? Instant::max() : retry_at) : retry_at);
}

void Executor::catch_up_with_timer(TaskList& cancelled_runs) noexcept {
  if (delayed_.size() == 0) return;
  // The alarm is still set, and tries again whatever fails here.
  queue_due_tasks(delayed_.size(), cancelled_runs);
  start_missing_workers();
}

ScheduledPtr Executor::take_delayed(ScheduledTask& task) noexcept {
  Timetable::remove(task);
  return ScheduledPtr(&task);
}

void Executor::drop_delayed(TaskList& dropped) noexcept {
  while (ScheduledTask* task = delayed_.first_due(Instant::max())) {
    if (!task->periodic) {
      record_.handed_over.bump();
      record_.dropped.add();
      task->fate = task->stopped() ? ScheduledTask::Fate::expired : ScheduledTask::Fate::shut_down;
      if (task->fate == ScheduledTask::Fate::expired) record_.expired.add();
    }
    dropped.add(take_delayed(*task));
  }
}

void Executor::list(const TaskQueue::Claim& claim, ScheduledPtr task, std::uint64_t now) noexcept {
  const Instant before = lists_.next_deadline();
  tag_as_accepted(task->task, tag_);
  lists_.add(claim, std::move(task), now);
  // Blocked submitters sleep until the next deadline, which will make room.
  if (lists_.next_deadline() < before) wake_blocked_submitters();
}

void Executor::note_stopped(ScheduledTask& task) noexcept {
  if (account_.inherited()) return;
  const std::lock_guard lock(mutex_);
  const Instant before = delayed_.next_time();
  Timetable::move_to_front(task);
  if (delayed_.next_time() < before) alarm_->set(delayed_.next_time());
  wake_blocked_submitters();
}

void Executor::count_expired(ScheduledTask& task) noexcept {
  task.fate = ScheduledTask::Fate::expired;
  tag_as_removed(task.task);
  record_.dropped.add();
  record_.expired.add();
}

bool Executor::drop_stale(TaskList& dropped) noexcept {
  if (!lists_.in_use()) return false;
  const Instant now = std::chrono::steady_clock::now();
  if (lists_.next_deadline() > now) return false;
  while (ScheduledPtr task = lists_.take_stale(now)) {
    count_expired(*task);
    dropped.add(std::move(task));
  }
  publish_limits(threads());
  return true;
}

Instant Executor::next_deadline() const {
  if (!lists_.in_use()) return Instant::max();
  const std::lock_guard lock(mutex_);
  return lists_.next_deadline();
}

PriorityLists::Taken Executor::take_by_priority(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  PriorityLists::Taken taken = lists_.take_next(task);
  if (!taken.listed) return taken;
  if (taken.listed->fate == ScheduledTask::Fate::expired) {
    count_expired(*taken.listed);
    publish_limits(threads());
  } else {
    task = std::move(taken.listed->task);
  }
  return taken;
}

}  // namespace threadvitals::pool
