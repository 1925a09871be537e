// The part of `Executor` that starts and ends threads.
#include "core/pool/executor.hpp"

#include <algorithm>
#include <cerrno>
#include <limits>
#include <utility>

#include "core/options/validation.hpp"
#include "core/pool/worker.hpp"
#include "core/reporting/log.hpp"
#include "core/threading/race_detector.hpp"

namespace threadvitals::pool {
namespace {

/// Beyond any position that a queue reaches, with room left to add to it.
constexpr std::int64_t far_position = std::numeric_limits<std::int64_t>::max() / 4;

}  // namespace

std::int64_t Executor::capacity_of(std::size_t queue_capacity) {
  return static_cast<std::int64_t>(std::min<std::size_t>(queue_capacity, far_position));
}

Executor::Executor(PoolOptions options)
    : options_(validated(std::move(options))),
      capacity_(capacity_of(options_.queue_capacity)),
      account_({.name = options_.name,
                .kind = ledger::PoolKind::thread_pool,
                .core_threads = options_.core_threads,
                .max_threads = options_.max_threads,
                .queue_capacity = options_.queue_capacity,
                .eager = options_.growth == Growth::threads_first,
                .stuck_after = options_.stuck_after,
                .exhausted_after = options_.exhausted_after}),
      record_(account_.record()),
      tag_({.check = {},
            .layout = {address_of(&ledger::Region::instance().layout())},
            .record = {address_of(&record_)},
            .id = {account_.id()}}),
      queue_(record_.tail, record_.head),
      core_(static_cast<std::int64_t>(options_.core_threads)),
      max_(static_cast<std::int64_t>(options_.max_threads)) {
  record_.head_block.set(address_of(queue_.head_block_pointer()));
  record_.address.set(address_of(&record_));
  queue_.keep_room_for(options_.queue_capacity);
  publish_limits(0);
  warn_if_ledger_is_private();
}

std::int64_t Executor::served_limit() const {
  return threads() + static_cast<std::int64_t>(record_.dropped.get() - record_.handed_over.get());
}

std::int64_t Executor::backlog() const {
  const std::uint64_t tail = queue_.tail();
  return static_cast<std::int64_t>(tail - record_.finished.load()) - served_limit();
}

void Executor::publish_limits(std::int64_t threads) noexcept {
  const bool submit_starts_thread = threads < std::max<std::int64_t>(core_, 1);
  const bool grows_before_queueing = options_.growth == Growth::threads_first && threads < max_;
  const std::int64_t served = served_limit() - this->threads() + threads;
  admission_limit_ = submit_starts_thread ? -far_position : served + (grows_before_queueing ? 0 : capacity_);
  surplus_ = threads > max_;
  may_time_out_ = options_.allow_core_timeout || threads > core_;
  wake_blocked_submitters();
  notify_if_idle();
}

void Executor::wake_blocked_submitters() noexcept {
  ++revision_;
  blocked_submitters_.wake_all();
}

int Executor::start_worker(Task* task, std::uint64_t queued_at) noexcept {
  ledger::WorkerSlot slot;
  int error = ENOMEM;
  try {
    if (workers_.size() == workers_.capacity()) workers_.reserve(2 * workers_.size() + 4);
    slot = account_.reserve_slot();
    auto worker = std::make_unique<Worker>(shared_from_this(), slot, threads_named_ + 1);
    if ((error = worker->launch()) == 0) {
      ++threads_named_;
      workers_.push_back(worker.get());
      account_.occupy(slot);
      if (task != nullptr) {
        record_.handed_over.bump();
        tag_as_accepted(*task, tag_);
      }
      publish_limits(threads());
      worker.release()->release_thread(task, queued_at);
      return 0;
    }
  } catch (const std::bad_alloc&) {
  }
  if (slot) account_.vacate(slot);
  return error;
}

bool Executor::start_missing_workers() noexcept {
  const std::int64_t tolerated = options_.growth == Growth::threads_first ? 0 : capacity_;
  while (threads() < max_ && (threads() == 0 ? needs_worker() : backlog() > tolerated)) {
    if (start_worker(nullptr, 0) != 0) return threads() > 0;
  }
  return true;
}

bool Executor::retire(Worker& worker, Retirement why) noexcept {
  const std::lock_guard lock(mutex_);
  if (why != Retirement::drained) {
    if (!(why == Retirement::surplus ? surplus_ : may_time_out_)) return false;
    // The worker lowers the admission limit first, and then checks whether a submitter has relied on it: see
    // `enqueue`.
    publish_limits(threads() - 1);
    // A queue that is over its capacity, having shrunk or taken due tasks, keeps no surplus worker.
    if (why == Retirement::surplus ? backlog() == capacity_ : backlog() >= 0 || lists_.has_set_aside()) {
      publish_limits(threads());
      return false;
    }
  }
  account_.vacate(worker.slot());
  publish_limits(threads());
  return true;
}

bool Executor::record_death(Worker& worker, ledger::DeathCause cause) noexcept {
  const std::lock_guard lock(mutex_);
  // The limit is lowered before the task is counted, so that no submitter takes the dead worker for a free
  // one.
  publish_limits(threads() - 1);
  worker.count_unfinished_task();
  record_.deaths[static_cast<std::size_t>(cause)].add();
  account_.vacate(worker.slot());

  bool replaces_itself = false;
  if (threads() < max_ && (!queue_.closed() || needs_worker())) {
    const bool replaced = start_worker(nullptr, 0) == 0;
    // At a limit on threads there is no room for a new one until this one has gone.
    replaces_itself = !replaced && cause == ledger::DeathCause::exception;
    if (replaces_itself) account_.occupy(worker.move_to(account_.reserve_slot()));
    if (replaced || replaces_itself) record_.replacements.add();
  }
  publish_limits(threads());
  return replaces_itself;
}

void Executor::thread_ending(const Worker& worker) noexcept {
  std::optional<pthread_t> previous;
  {
    const std::lock_guard lock(mutex_);
    if (nobody_joins_) {
      ::pthread_detach(::pthread_self());
    } else {
      previous = std::exchange(last_ended_, ::pthread_self());
    }
    std::erase(workers_, &worker);
    note_termination();
  }
  if (previous) ::pthread_join(*previous, nullptr);
}

void Executor::note_termination() noexcept {
  if (!queue_.closed() || !workers_.empty()) return;
  if (backlog() <= 0) record_.state.set(static_cast<std::uint64_t>(ledger::PoolState::terminated));
  terminated_.notify_all();
}

std::size_t Executor::prestart_core_threads() {
  if (account_.inherited()) return 0;
  for (std::size_t started = 0;; ++started) {
    const std::lock_guard lock(mutex_);
    if (queue_.closed() || threads() >= core_ || start_worker(nullptr, 0) != 0) return started;
  }
}

void Executor::resize(std::size_t core_threads, std::size_t max_threads) {
  max_threads = validated_sizes(core_threads, max_threads);
  if (account_.inherited()) return;
  const std::lock_guard lock(mutex_);
  set_sizes(core_threads, max_threads);
}

void Executor::set_sizes(std::size_t core_threads, std::size_t max_threads) noexcept {
  const std::int64_t added_core = static_cast<std::int64_t>(core_threads) - core_;
  core_ = static_cast<std::int64_t>(core_threads);
  max_ = static_cast<std::int64_t>(max_threads);
  record_.core_threads.set(core_threads);
  record_.max_threads.set(max_threads);
  publish_limits(threads());
  idle_workers_.wake_all();
  for (std::int64_t wanted = std::min(added_core, backlog()); wanted > 0 && threads() < core_; --wanted) {
    if (start_worker(nullptr, 0) != 0) break;
  }
  if (options_.growth == Growth::threads_first) start_missing_workers();
}

ledger::Counts Executor::counts() const {
  if (account_.inherited()) {
    return {.state = ledger::PoolState::terminated,
            .core_threads = options_.core_threads,
            .max_threads = options_.max_threads,
            .queue_capacity = options_.queue_capacity};
  }
  const std::lock_guard lock(mutex_);
  const ledger::Counts counts = account_.counts();
  race_detector::acquire(&record_.finished);
  return counts;
}

}  // namespace threadvitals::pool
