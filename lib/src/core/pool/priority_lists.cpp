#include "core/pool/priority_lists.hpp"

#include <utility>

#include "core/threading/deadline.hpp"

namespace threadvitals::pool {
namespace {

constexpr std::array highest_first{Priority::high, Priority::normal, Priority::low};

std::size_t index_of(Priority priority) { return static_cast<std::size_t>(priority); }

}  // namespace

void PriorityLists::add(const TaskQueue::Claim& claim, ScheduledPtr task, std::uint64_t now) noexcept {
  if (!in_use()) in_use_ = true;
  Task placeholder;
  claim.fill(placeholder, now);
  record_.listed_version.bump();
  absorb_until(claim.position() + 1);
  task->queued_at = now;
  link(std::move(task));
  publish();
}

void PriorityLists::absorb_queue() noexcept {
  in_use_ = true;
  record_.listed_version.bump();
  absorb_until(queue_.tail());
  publish();
}

void PriorityLists::absorb_until(std::uint64_t end) noexcept try {
  for (std::uint64_t known_tail = 0; queue_.head() < end;) {
    if (!spare_) spare_ = std::make_unique<ScheduledTask>();
    deadlines_.reserve();
    spare_->queued_at = queue_.pop(spare_->task, known_tail);
    if (!spare_->task) continue;
    spare_->deadline = instant_of(spare_->task.deadline(), clock_);
    link(std::move(spare_));
  }
} catch (const std::bad_alloc&) {
  // The rest stay in the queue, where workers still find them and pass over the placeholder.
}

void PriorityLists::link(ScheduledPtr task) noexcept {
  if (task->may_expire()) deadlines_.add(*task, task->deadline);
  TaskList& list = lists_[index_of(task->priority)];
  list.add(std::move(task));
  ++size_;
}

ScheduledPtr PriorityLists::unlink(ScheduledTask& task) noexcept {
  Timetable::remove(task);
  --size_;
  return lists_[index_of(task.priority)].remove(task);
}

ScheduledPtr PriorityLists::take(ScheduledTask& task) noexcept {
  record_.listed_version.bump();
  ScheduledPtr taken = unlink(task);
  publish();
  return taken;
}

void PriorityLists::publish() noexcept {
  std::uint64_t oldest = 0;
  for (std::size_t i = 0; i < lists_.size(); ++i) {
    record_.listed[i].set(lists_[i].address());
    const ScheduledTask* first = lists_[i].first();
    if (first != nullptr && (oldest == 0 || first->queued_at < oldest)) oldest = first->queued_at;
  }
  record_.oldest_listed_at.set(oldest);
  record_.listed_version.bump();
  if (size_ == 0 && set_aside_.empty()) {
    overtaken_ = {};
    in_use_ = false;
  }
}

bool PriorityLists::has_waiting(Priority priority) const noexcept {
  return !lists_[index_of(priority)].empty() || (priority == Priority::normal && !queue_.empty());
}

PriorityLists::Taken PriorityLists::take_oldest(Priority priority, Task& plain) noexcept {
  if (ScheduledTask* first = lists_[index_of(priority)].first()) return {first->queued_at, take(*first)};
  if (priority != Priority::normal) return {};
  std::uint64_t known_tail = 0;
  while (const std::uint64_t queued_at = queue_.pop(plain, known_tail)) {
    if (plain) return {queued_at};
  }
  return {};
}

PriorityLists::Taken PriorityLists::take_next(Task& plain) noexcept {
  for (const unsigned needed : {max_overtaken, 0U}) {
    for (const Priority priority : highest_first) {
      if (overtaken_[index_of(priority)] < needed) continue;
      Taken taken = take_oldest(priority, plain);
      if (taken.queued_at == 0) continue;
      // A task that is only dropped uses up nobody's turn.
      if (taken.listed && taken.listed->stale()) {
        taken.listed->fate = ScheduledTask::Fate::expired;
        return taken;
      }
      overtaken_[index_of(priority)] = 0;
      for (std::size_t lower = index_of(priority) + 1; lower < lists_.size(); ++lower)
        overtaken_[lower] = has_waiting(highest_first[lower]) ? overtaken_[lower] + 1 : 0;
      return taken;
    }
  }
  return {};
}

ScheduledPtr PriorityLists::take_last() noexcept {
  auto list = lists_.rbegin();
  while (list->empty()) ++list;
  return take(*list->last());
}

ScheduledTask* PriorityLists::set_stale_aside(Instant now) noexcept {
  ScheduledTask* task = deadlines_.first_due(now);
  if (task == nullptr) return nullptr;
  record_.listed_version.bump();
  set_aside_.add(unlink(*task));
  publish();
  return task;
}

PriorityLists::Taken PriorityLists::take_set_aside() noexcept {
  ScheduledTask& task = *set_aside_.first();
  Taken taken{task.queued_at, set_aside_.remove(task)};
  record_.listed_version.bump();
  publish();
  return taken;
}

}  // namespace threadvitals::pool
