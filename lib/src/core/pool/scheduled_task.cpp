#include "core/pool/scheduled_task.hpp"

#include <string>
#include <utility>

#include <threadvitals/thread_pool.hpp>

#include "core/pool/executor.hpp"
#include "core/reporting/label.hpp"
#include "core/threading/deadline.hpp"
#include "core/threading/race_detector.hpp"

namespace threadvitals::pool {
namespace {

Timetable::Map::node_type new_timetable_node() {
  Timetable::Map maker;
  return maker.extract(maker.emplace());
}

std::string task_name(const Task& task) {
  return task.label().empty() ? "A task" : "Task \"" + one_line(task.label()) + '"';
}

}  // namespace

void abandon_expired(Task& task, bool was_stopped) noexcept {
  const char* cause = was_stopped ? "its stop token was triggered" : "its deadline had passed";
  try {
    if (task)
      task.abandon(std::make_exception_ptr(Expired(task_name(task) + " was dropped unrun: " + cause)));
  } catch (const std::bad_alloc&) {
    // Its promise is broken instead.
  }
  task.reset();
}

void Timetable::reserve() {
  if (!reserved_) reserved_ = new_timetable_node();
}

void Timetable::add(ScheduledTask& task, Instant time) noexcept {
  if (!task.node_) task.node_ = std::move(reserved_);
  task.node_.mapped() = &task;
  task.node_.key() = task.stopped() ? Instant::min() : time;
  task.place_ = map_.insert(std::move(task.node_));
  task.timetable_ = this;
}

void Timetable::remove(ScheduledTask& task) noexcept {
  if (Timetable* table = std::exchange(task.timetable_, nullptr))
    task.node_ = table->map_.extract(task.place_);
}

void Timetable::move_to_front(ScheduledTask& task) noexcept {
  if (Timetable* table = task.timetable_) {
    remove(task);
    table->add(task, Instant::min());
  }
}

ScheduledTask::ScheduledTask(Executor& executor, const TaskOptions& options, Instant due_at)
    : priority(options.priority), due(due_at), stop_token_(options.stop_token) {
  if (options.expires_after) deadline = due + bounded_wait(*options.expires_after);
  if (may_expire() || options.delay > options.delay.zero()) node_ = new_timetable_node();
  if (stop_token_.stop_possible()) on_stop_.emplace(stop_token_, OnStop{executor.weak_from_this(), this});
}

ScheduledTask::~ScheduledTask() {
  if (on_stop_) race_detector::acquire_stop_callback(*on_stop_);
  on_stop_.reset();
  if (fate == Fate::expired) abandon_expired(task, stopped());
  if (fate != Fate::shut_down || !task) return;
  try {
    task.abandon(std::make_exception_ptr(Rejected(
        Rejected::Reason::shutdown, "Thread pool is shut down! " + task_name(task) + " was not yet due")));
  } catch (const std::bad_alloc&) {
    // Its promise is broken instead.
  }
}

void ScheduledTask::OnStop::operator()() const noexcept {
  if (const auto pool = executor.lock()) pool->note_stopped(*task);
}

std::uint64_t TaskList::address_for_observers(const ScheduledTask* task) noexcept {
  return task != nullptr ? address_of(&task->listed_) : 0;
}

void TaskList::link(ScheduledTask* before, ScheduledTask* after) noexcept {
  (before != nullptr ? before->next_ : first_) = after;
  (after != nullptr ? after->previous_ : last_) = before;
  if (before != nullptr) before->listed_.next.set(address_for_observers(after));
}

void TaskList::add(ScheduledPtr task) noexcept {
  ScheduledTask* added = task.release();
  added->listed_.label.set(address_of(added->task.label().data()));
  added->listed_.label_size.set(added->task.label().size());
  link(last_, added);
  link(added, nullptr);
}

ScheduledPtr TaskList::remove(ScheduledTask& task) noexcept {
  link(task.previous_, task.next_);
  return ScheduledPtr(&task);
}

}  // namespace threadvitals::pool
