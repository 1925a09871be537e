// The part of `Executor` that accepts and refuses tasks.
#include <algorithm>
#include <limits>
#include <thread>

#include "core/pool/executor.hpp"
#include "core/threading/deadline.hpp"
#include "core/threading/spinner.hpp"

namespace threadvitals::pool {
namespace {

/// A shorter wait under `block` is back-pressure at work, and no exhaustion.
constexpr std::chrono::milliseconds blocked_before_exhausted{100};

/// The waiter begins with its semaphore, so the tag lies just before the futex word.
struct BlockedSubmitter {
  explicit BlockedSubmitter(std::uint64_t pool_tag) : tag({.check = {}, .pool = {pool_tag}}) {}

  LiveTag<ledger::SubmitterTag> tag;
  ParkingLot::Waiter waiter;
};

}  // namespace

template <class Reach>
[[gnu::always_inline]] inline TaskQueue::Claim Executor::claim_below(Reach limit, std::uint64_t now,
                                                                     std::int64_t& finished) {
  account_.mark_queue(
      now, [this] { return queue_.tail(); }, [this] { return queue_.head(); });
  finished = known_finished_.load(std::memory_order_acquire);
  return queue_.claim([&](std::uint64_t position) {
    const std::int64_t needed = static_cast<std::int64_t>(position) - limit();
    if (needed < finished) return true;
    finished = static_cast<std::int64_t>(record_.finished.load());
    known_finished_.store(finished, std::memory_order_release);
    return needed < finished;
  });
}

[[gnu::always_inline]] inline bool Executor::enqueue(Task& task, std::uint64_t now) {
  std::int64_t finished = 0;
  const TaskQueue::Claim claim = claim_below([this] { return admission_limit_.load(); }, now, finished);
  if (!claim) return false;
  tag_as_accepted(task, tag_);

  // A retiring worker lowers the limit and then reads the tail, and this thread did the opposite. So either
  // the worker saw this task and stayed, or this thread sees that the task may have no worker.
  // `list_queued_deadlines` and the earliest deadline are the same kind of pair.
  std::shared_ptr<Executor> needs_check;
  const std::uint64_t deadline = task.deadline();
  if (static_cast<std::int64_t>(claim.position()) >= finished + admission_limit_.load() ||
      (deadline != 0 && deadline < queue_deadline_.load()))
    needs_check = shared_from_this();
  {
    // Once the slot is filled, the task may run and destroy the pool, so every use of the pool comes first.
    const ParkingLot::Wakeup wakeup = idle_workers_.wake_one();
    claim.fill(task, now);
  }
  if (needs_check) {
    const std::lock_guard lock(mutex_);
    expect_deadline(deadline);
    start_missing_workers();
  }
  return true;
}

TaskQueue::Claim Executor::claim_past_capacity(std::uint64_t now) {
  std::int64_t finished = 0;
  return claim_below([] { return std::numeric_limits<std::int64_t>::max(); }, now, finished);
}

ParkingLot::Wakeup Executor::queue(const TaskQueue::Claim& claim, Task& task, ScheduledPtr& terms,
                                   std::uint64_t now) noexcept {
  if (terms) {
    terms->task = std::move(task);
    list(claim, std::move(terms), now);
  } else {
    tag_as_accepted(task, tag_);
    const std::uint64_t deadline = task.deadline();
    claim.fill(task, now);
    expect_deadline(deadline);
  }
  return idle_workers_.wake_one();
}

std::optional<Refusal> Executor::offer(Task& task, std::uint64_t now) {
  if (account_.inherited()) return Refusal{ledger::RejectReason::shutdown};
  if (enqueue(task, now)) return std::nullopt;
  ScheduledPtr no_terms;
  TaskList dropped;
  return offer_under_lock(task, no_terms, now, dropped);
}

std::optional<Refusal> Executor::offer(Task& task, ScheduledPtr& terms) {
  if (!terms || account_.inherited()) return offer(task);
  TaskList dropped;
  return offer_under_lock(task, terms, account_.clock().now(), dropped);
}

std::unique_lock<std::mutex> Executor::lock_for_one_task() noexcept {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock && !spin_until(account_.clock(), [&] { return lock.try_lock(); })) lock.lock();
  return lock;
}

std::optional<Refusal> Executor::offer_under_lock(Task& task, ScheduledPtr& terms, std::uint64_t now,
                                                  TaskList& dropped) {
  ParkingLot::Wakeup after_unlock;
  const std::unique_lock lock = lock_for_one_task();
  if (queue_.closed()) return Refusal{ledger::RejectReason::shutdown};
  if (lists_.has_set_aside()) drop_stale(dropped);
  if (terms ? terms->stale() : is_overdue(task, account_.clock().now())) {
    if (!terms) terms = std::make_unique<ScheduledTask>();
    terms->task = std::move(task);
    // Like a task for a new thread, it is accepted with no position in the queue.
    record_.handed_over.bump();
    count_expired(*terms);
    dropped.add(std::move(terms));
    return std::nullopt;
  }

  int error = 0;
  const auto start_thread = [&] {
    return error == 0 && threads() < max_ && (error = start_worker(&task, now)) == 0;
  };
  const auto queue_within = [&](std::int64_t room) {
    if (threads() == 0) return false;
    const std::int64_t limit = served_limit() + room;
    std::int64_t finished = 0;
    const TaskQueue::Claim claim = claim_below([limit] { return limit; }, now, finished);
    if (!claim) return false;
    after_unlock = queue(claim, task, terms, now);
    return true;
  };

  const bool accepted = (threads() < core_ && start_thread()) ||
                        (options_.growth == Growth::threads_first && (queue_within(0) || start_thread())) ||
                        queue_within(capacity_) || (drop_stale(dropped) && queue_within(capacity_)) ||
                        start_thread();
  if (accepted) return std::nullopt;
  return Refusal{error != 0 ? ledger::RejectReason::spawn_failed : ledger::RejectReason::exhausted, error};
}

bool Executor::has_room() const noexcept {
  const auto position = static_cast<std::int64_t>(queue_.tail());
  return position < static_cast<std::int64_t>(record_.finished.load()) + admission_limit_.load();
}

// Filling each queue slot as it comes free would keep a CPU from the workers. So if the queued tasks will
// last the workers much longer than a short sleep, the submitter sleeps, and then fills many slots at once.
void Executor::wait_for_more_room() const {
  constexpr std::chrono::microseconds nap{100};
  constexpr double must_last_seconds = 4 * std::chrono::duration<double>(nap).count();
  const ledger::Clock& clock = account_.clock();
  const std::uint64_t since = clock.now();
  const std::uint64_t before = record_.finished.load();
  // If the spin finds no room, the workers may be waiting for this very CPU, so the caller parks at once.
  if (!spin_until(clock, [this] { return has_room(); })) return;
  const std::uint64_t ended = record_.finished.load() - before;
  const std::uint64_t head = queue_.head();
  const auto waiting = static_cast<double>(queue_.tail() - head);
  if (ended > 0 &&
      clock.seconds_between(since, clock.now()) * waiting >= must_last_seconds * static_cast<double>(ended)) {
    std::this_thread::sleep_for(nap);
  }
}

std::optional<Refusal> Executor::offer_until_accepted(Task& task, ScheduledPtr& terms) {
  for (;;) {
    // Dropped tasks are destroyed between waits: a destructor that submitted during one might never be woken.
    TaskList dropped;
    const std::optional<Refusal> refusal = offer_while_blocked(task, terms, dropped);
    if (!refusal || refusal->reason != ledger::RejectReason::exhausted) return refusal;
  }
}

// It polls, because the submitters that are parked for room in the queue pass their wake-ups to each other.
std::optional<Refusal> Executor::offer_until_due(Task& task, ScheduledPtr& terms) {
  constexpr std::chrono::milliseconds pause{5};
  const Instant report_at = std::chrono::steady_clock::now() + blocked_before_exhausted;
  for (Instant now; (now = std::chrono::steady_clock::now()) < terms->due && !terms->stopped();) {
    const std::optional<Refusal> refusal = offer_delayed(task, terms);
    if (!refusal || !refusal->delayed) return refusal;
    if (now >= report_at && account_.exhaustion_due())
      report_exhaustion(ledger::ExhaustionTrigger::blocked, *refusal);
    std::this_thread::sleep_until(std::min(terms->due, now + pause));
  }
  return offer(task, terms);
}

std::optional<Refusal> Executor::offer_while_blocked(Task& task, ScheduledPtr& terms, TaskList& dropped) {
  const auto room = [this] { return has_room(); };
  BlockedSubmitter submitter(tag_.address());
  auto search = blocked_submitters_.search(submitter.waiter, room);
  auto report_at = std::chrono::steady_clock::now() + blocked_before_exhausted;
  Instant wake_at = report_at;
  if (search.alone()) wait_for_more_room();

  for (;;) {
    const std::uint64_t revision = revision_.load();
    const std::uint64_t now = account_.clock().now();
    if (!terms && enqueue(task, now)) return std::nullopt;
    const std::optional<Refusal> refusal = offer_under_lock(task, terms, now, dropped);
    if (!refusal || refusal->reason != ledger::RejectReason::exhausted || !dropped.empty()) return refusal;
    if (std::chrono::steady_clock::now() >= report_at) {
      // From now on only the pool wakes it, so that an observer can prove that nothing ever will.
      wake_at = Instant::max();
      report_at = std::chrono::steady_clock::now() + std::chrono::seconds(10);
      if (account_.exhaustion_due()) report_exhaustion(ledger::ExhaustionTrigger::blocked, *refusal);
    }
    const Instant own = terms ? terms->deadline : instant_of(task.deadline(), account_.clock());
    const Instant until = std::min({wake_at, next_deadline(wake_at == Instant::max()), own});
    search.park(until != Instant::max() ? ParkingLot::Deadline(until) : std::nullopt,
                [&] { return revision_.load() != revision; });
  }
}

void Executor::reject(const Refusal& refusal, ledger::Counts* counts) {
  const bool exhausted = refusal.reason == ledger::RejectReason::exhausted;
  if (!account_.inherited()) account_.count_rejection(refusal.reason);
  if (exhausted && account_.exhaustion_due()) report_exhaustion(ledger::ExhaustionTrigger::rejected, refusal);
  if (counts == nullptr) return;
  if (exhausted) {
    const std::lock_guard lock(mutex_);
    *counts = counts_at(refusal);
  } else {
    *counts = this->counts();
  }
}

ledger::Counts Executor::counts_at(const Refusal& refusal) const {
  ledger::Counts counts = account_.counts();
  if (refusal.delayed) return counts;
  // Tasks may have ended since the refusal, when there was no free worker and no room.
  const std::uint64_t accepted = counts.submitted - counts.dropped;
  counts.active = std::min(counts.threads, accepted);
  counts.queued = std::min(std::max<std::uint64_t>(counts.queued, capacity_), accepted - counts.active);
  counts.completed = accepted - counts.active - counts.queued;
  counts.failed = std::min(counts.failed, counts.completed);
  return counts;
}

void Executor::report_exhaustion(ledger::ExhaustionTrigger trigger, const Refusal& refusal) noexcept try {
  std::unique_lock lock(mutex_);
  const ledger::Counts counts = counts_at(refusal);
  std::vector<ledger::WorkerReading> workers;
  // A task that a waking worker has yet to take is still in the queue. While it moves from the queue to the
  // worker's slot it is in neither for a few instructions, and a second look finds it. If the worker is
  // preempted just then, the task is left out: the rejecting thread is the host's, and must not wait for a
  // label.
  for (int attempt = 0; attempt < ledger::copy_attempts; ++attempt) {
    workers = account_.busy_workers();
    if (workers.size() >= counts.active) break;
    const std::int64_t served = served_limit() + static_cast<std::int64_t>(record_.finished.load());
    const auto add = [&](const Task& task) {
      if (workers.size() < counts.active) workers.push_back({.task = {{.label = std::string(task.label())}}});
    };
    lists_.visit_first(counts.active - workers.size(), add);
    queue_.inspect(0, std::max<std::int64_t>(served, 0), add);
    if (workers.size() >= counts.active) break;
  }
  lock.unlock();
  account_.post_exhaustion(trigger, counts, std::move(workers));
} catch (const std::bad_alloc&) {
  // The rejection is counted all the same.
}

bool Executor::replace_oldest(Task& task, ScheduledPtr& terms) {
  // These are destroyed after the unlock.
  Task plain;
  PriorityLists::Taken taken;
  ParkingLot::Wakeup wakeup;
  const std::lock_guard lock(mutex_);
  if (queue_.closed() || backlog() <= 0) return false;
  for (const Priority priority : {Priority::low, Priority::normal, Priority::high}) {
    if (taken.queued_at == 0 && priority >= (terms ? terms->priority : Priority::normal))
      taken = lists_.take_oldest(priority, plain);
  }
  if (taken.queued_at == 0) return false;
  tag_as_removed(taken.listed ? taken.listed->task : plain);
  record_.dropped.add();

  // The limits are published last, so that no other submitter takes the room. A queue that has shrunk stays
  // as far over its capacity as it was.
  const auto publish = [](Executor* pool) { pool->publish_limits(pool->threads()); };
  const std::unique_ptr<Executor, decltype(publish)> publishes(this, publish);
  if (terms && terms->due > std::chrono::steady_clock::now()) {
    add_delayed(task, terms);
  } else {
    const std::uint64_t now = account_.clock().now();
    wakeup = queue(claim_past_capacity(now), task, terms, now);
  }
  return true;
}

}  // namespace threadvitals::pool
