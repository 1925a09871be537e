// The part of `Executor` that delays tasks and lets them expire.
#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/pool/executor.hpp"
#include "core/pool/worker.hpp"
#include "core/threading/deadline.hpp"

namespace threadvitals::pool {

std::optional<Refusal> Executor::offer_delayed(Task& task, ScheduledPtr& terms) {
  if (account_.inherited()) return Refusal{ledger::RejectReason::shutdown};
  const std::lock_guard lock(mutex_);
  if (queue_.closed()) return Refusal{ledger::RejectReason::shutdown};
  if (const int error = ring_by(Instant::max())) return Refusal{ledger::RejectReason::spawn_failed, error};
  // Queued tasks count too, or short delays could fill the queue without end. A periodic job has one run at a
  // time, and needs no bound.
  const auto waiting =
      static_cast<std::int64_t>(delayed_.size() - delayed_runs_) + std::max<std::int64_t>(backlog(), 0);
  if (!terms->periodic && waiting >= capacity_ + capacity_of(options_.delayed_capacity))
    return Refusal{.delayed = true};
  add_delayed(task, terms);
  return std::nullopt;
}

void Executor::add_delayed(Task& task, ScheduledPtr& terms) noexcept {
  ScheduledTask& added = *terms.release();
  added.task = std::move(task);
  delayed_runs_ += added.periodic ? 1 : 0;
  delayed_.add(added, added.due);
  ring_by(delayed_.next_time());
}

int Executor::ring_by(Instant time) noexcept try {
  if (nobody_joins_) return 0;
  if (!alarm_) alarm_ = std::make_unique<Alarm>([this] { on_alarm(); });
  if (time < rings_at_) alarm_->set(rings_at_ = time);
  return 0;
} catch (const std::system_error& error) {
  return error.code().value();
} catch (const std::bad_alloc&) {
  return ENOMEM;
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
  set_stale_aside();
  const bool has_threads = start_missing_workers();
  const Instant retry_at = std::chrono::steady_clock::now() + retry_after;
  rings_at_ = Instant::max();
  ring_by(queued
              ? std::min({delayed_.next_time(), earliest_deadline(), has_threads ? Instant::max() : retry_at})
              : retry_at);
}

void Executor::catch_up_with_timer(TaskList& cancelled_runs) noexcept {
  if (delayed_.size() == 0) return;
  // The alarm is still set, and tries again whatever fails here.
  queue_due_tasks(delayed_.size(), cancelled_runs);
  start_missing_workers();
}

ScheduledPtr Executor::take_delayed(ScheduledTask& task) noexcept {
  delayed_runs_ -= task.periodic ? 1 : 0;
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
  if (lists_.next_deadline() >= before) return;
  wake_blocked_submitters();
  // With no timer thread, a task that expires is still dropped when its turn comes.
  ring_by(lists_.next_deadline());
}

void Executor::note_stopped(ScheduledTask& task) noexcept {
  if (account_.inherited()) return;
  const std::lock_guard lock(mutex_);
  Timetable::move_to_front(task);
  if (delayed_.size() > 0) ring_by(delayed_.next_time());
  set_stale_aside();
  wake_blocked_submitters();
}

void Executor::expect_deadline(std::uint64_t deadline) noexcept {
  if (deadline == 0 || deadline >= queue_deadline_) return;
  queue_deadline_ = deadline;
  wake_blocked_submitters();
  ring_by(earliest_deadline());
}

// A task moves at most once, so this costs no more than listing each as it is submitted.
void Executor::list_queued_deadlines() noexcept {
  if (queue_deadline_.exchange(ledger::none) == ledger::none) return;
  lists_.absorb_queue();
  wake_blocked_submitters();
  ring_by(earliest_deadline());
}

Instant Executor::earliest_deadline() const noexcept {
  return std::min(lists_.next_deadline(), instant_of(queue_deadline_, account_.clock()));
}

void Executor::count_expired(Task& task) noexcept {
  tag_as_removed(task);
  record_.dropped.add();
  record_.expired.add();
}

void Executor::count_expired(ScheduledTask& task) noexcept {
  task.fate = ScheduledTask::Fate::expired;
  count_expired(task.task);
}

void Executor::count_overdue(Worker& worker, Task& task) noexcept {
  const std::unique_lock lock = lock_for_one_task();
  worker.begin_settling();
  count_expired(task);
  publish_limits(threads());
}

// The room is not published here. So a submitter that needs it takes the lock, and destroys these tasks.
void Executor::set_stale_aside() noexcept {
  if (account_.clock().now() >= queue_deadline_) list_queued_deadlines();
  if (!lists_.in_use()) return;
  const Instant now = std::chrono::steady_clock::now();
  if (lists_.next_deadline() > now) return;
  while (ScheduledTask* task = lists_.set_stale_aside(now)) count_expired(*task);
  wake_blocked_submitters();
}

bool Executor::drop_stale(TaskList& dropped) noexcept {
  set_stale_aside();
  if (!lists_.has_set_aside()) return false;
  while (lists_.has_set_aside()) dropped.add(lists_.take_set_aside().listed);
  publish_limits(threads());
  return true;
}

Instant Executor::next_deadline(bool exact) {
  if (!exact && !lists_.in_use()) return instant_of(queue_deadline_, account_.clock());
  const std::lock_guard lock(mutex_);
  if (exact) list_queued_deadlines();
  return earliest_deadline();
}

PriorityLists::Taken Executor::take_by_priority(Worker& worker, Task& task) noexcept {
  const std::unique_lock lock = lock_for_one_task();
  const bool counted = lists_.has_set_aside();
  PriorityLists::Taken taken = counted ? lists_.take_set_aside() : lists_.take_next(task);
  if (!taken.listed) return taken;
  if (taken.listed->fate == ScheduledTask::Fate::expired) {
    worker.begin_settling();
    if (!counted) count_expired(*taken.listed);
    publish_limits(threads());
  } else {
    task = std::move(taken.listed->task);
  }
  return taken;
}

}  // namespace threadvitals::pool
