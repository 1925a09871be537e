#include "core/pool/worker.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/pool/executor.hpp"
#include "core/reporting/death_report.hpp"
#include "core/reporting/label.hpp"
#include "core/threading/deadline.hpp"
#include "core/threading/race_detector.hpp"
#include "core/threading/spinner.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {
namespace {

thread_local std::uint64_t current_pool_id = 0;

/// For hooks whose failure must not cost a worker: it would be replaced by one that fails the same way.
template <class Hook, class... Arguments>
void call_hook(const Executor& pool, const char* name, const Hook& hook, const Arguments&... arguments) {
  if (!hook) return;
  try {
    hook(arguments...);
  } catch (...) {
    if (!std::current_exception()) throw;
    report_hook_failure(pool.account().name(), name, std::current_exception());
  }
}

}  // namespace

Worker::Worker(std::shared_ptr<Executor> executor, ledger::WorkerSlot slot, std::uint64_t number)
    : executor_(std::move(executor)),
      pool_(*executor_),
      name_(thread_name(pool_.account_.name(), number)),
      slot_(slot) {
  signal_mask_ = pool_.worker_signals_.for_new_worker();
  stop_token = pool_.stop_.get_token();
}

std::uint64_t Worker::current_pool() noexcept { return current_pool_id; }

int Worker::launch() noexcept {
  pthread_attr_t attributes;
  if (const int error = ::pthread_attr_init(&attributes)) return error;
  const std::size_t stack_size = pool_.options_.stack_size;
  int error = stack_size == 0 ? 0 : ::pthread_attr_setstacksize(&attributes, stack_size);
  pthread_t thread{};
  if (error == 0) error = ::pthread_create(&thread, &attributes, &thread_main, this);
  ::pthread_attr_destroy(&attributes);
  return error;
}

void Worker::release_thread(Task* task, std::uint64_t queued_at) noexcept {
  if (task != nullptr) {
    task_ = std::move(*task);
    started_at_ = queued_at_ = queued_at;
    slot_.begin(task_.label(), queued_at, false);
    busy_ = true;
  }
  start_signal_.post();
}

void* Worker::thread_main(void* self) {
  // Runs however the thread ends, also as pthread_exit unwinds.
  struct ExitGuard {
    Worker* worker;
    bool has_left = false;
    ~ExitGuard() {
      ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
      // A task forked, and this is the child: the pool's locks and records are the parent's.
      if (worker->pool_.account_.inherited()) return;
      if (!has_left) worker->leave_pool();
      clear_context();
      worker->detach_display();
      worker->pool_.thread_ending(*worker);
      delete worker;
    }
  } guard{static_cast<Worker*>(self)};

  Worker& worker = *guard.worker;
  ::pthread_sigmask(SIG_SETMASK, &worker.signal_mask_, nullptr);
  worker.attach_display();
  ::pthread_setname_np(::pthread_self(), worker.name_.c_str());
  {
    const ledger::Uncancellable uncancellable;
    worker.start_signal_.wait(std::nullopt);
  }
  current_pool_id = worker.pool_.account_.id();

  while (!guard.has_left) {
    try {
      worker.work();
    } catch (...) {
      worker.exception_ = std::current_exception();
      if (!worker.exception_) throw;
    }
    guard.has_left = worker.pool_.account_.inherited() || !worker.leave_pool();
  }
  return nullptr;
}

void Worker::work() {
  slot_.record().thread_id.set(::gettid());
  runner_word_ = this_thread_as_runner();
  tag_as_running(task_, runner_word_);
  call_hook(pool_, "on_worker_start", pool_.options_.on_worker_start);
  if (busy_) {
    // Starting the thread was part of its first task's wait.
    started_at_ = pool_.account_.clock().now();
    slot_.record().started_at.set(started_at_);
    slot_.observe_wait(queued_at_, started_at_);
  }
  // One call for the first task and the rest, so that a dump groups their stacks together.
  while (!pool_.account_.inherited() && (busy_ || find_task())) {
    if (busy_) [[likely]] {
      run_task();
    } else {
      clear_context();
      expired_.reset();
      abandon_expired(task_, false);
    }
  }
}

[[gnu::always_inline]] inline bool Worker::find_task() {
  // Back to back, one reading of the clock ends a task and starts the next.
  const std::uint64_t not_before = std::exchange(ended_at_, 0);
  return (!pool_.surplus_.load(std::memory_order_relaxed) && take_task(not_before)) || search();
}

[[gnu::always_inline]] inline bool Worker::take_task(std::uint64_t not_before) noexcept {
  // `shutdown_now` leaves empty tasks behind.
  while (!task_) {
    if (pool_.lists_.in_use()) [[unlikely]] {
      if (!take_by_priority()) return false;
      if (expired_) return true;
    } else if ((queued_at_ = pool_.queue_.pop(task_, known_tail_)) == 0 && !pool_.lists_.in_use()) {
      return false;
    }
  }
  started_at_ = not_before != 0 ? std::max(not_before, queued_at_) : pool_.account_.clock().now();
  if (is_overdue(task_, started_at_)) [[unlikely]] {
    pool_.count_overdue(*this, task_);
    return true;
  }
  tag_as_running(task_, runner_word_);
  slot_.begin(task_.label(), started_at_, true);
  slot_.observe_wait(queued_at_, started_at_);
  busy_ = true;
  return true;
}

bool Worker::take_by_priority() noexcept {
  PriorityLists::Taken taken = pool_.take_by_priority(*this, task_);
  queued_at_ = taken.queued_at;
  if (!task_) expired_ = std::move(taken.listed);
  return queued_at_ != 0;
}

void Worker::note_free() noexcept {
  if (settling_.load(std::memory_order_relaxed)) settling_ = false;
  pool_.note_free_worker();
}

bool Worker::search() {
  note_free();
  const auto work_waits = [this] { return pool_.has_queued_tasks(); };
  const auto leaves = [this](Executor::Retirement why) { return retired_ = pool_.retire(*this, why); };
  const ledger::Clock& clock = pool_.account_.clock();
  const std::uint64_t idle_since = clock.now();
  auto search = pool_.idle_workers_.search(waiter_, work_waits);
  ParkingLot::Deadline expiry;
  std::chrono::nanoseconds keep_alive{};
  if (spins_ && search.alone()) spin_until(clock, work_waits);

  for (;;) {
    const std::uint64_t revision = pool_.revision_.load();
    if (pool_.surplus_ && leaves(Executor::Retirement::surplus)) return false;
    const bool closed = pool_.queue_.closed();
    if (take_task(0)) {
      spins_ = clock.seconds_between(idle_since, started_at_) < 3 * spin_seconds;
      return true;
    }
    if (closed) return !leaves(Executor::Retirement::drained);

    const bool timed = pool_.may_time_out_;
    if (timed) {
      if (!expiry || keep_alive != pool_.keep_alive_.load()) {
        keep_alive = pool_.keep_alive_;
        expiry = deadline_after(keep_alive);
      }
      if (std::chrono::steady_clock::now() >= *expiry) {
        if (leaves(Executor::Retirement::timed_out)) return false;
        continue;
      }
    }
    search.park(timed ? expiry : std::nullopt, [&] { return pool_.revision_.load() != revision; });
  }
}

[[gnu::always_inline]] inline void Worker::run_task() {
  promised = false;
  clear_context();
  if (pool_.options_.before_task) pool_.options_.before_task(task_.label());
  after_task_due_ = true;
  task_.run(*this);
  if (exception_) std::rethrow_exception(exception_);
  call_after_task(nullptr);
  task_.reset();
  if (busy_) count_task(false);
  // Making a future ready takes time that is no part of the next task.
  if (promised) ended_at_ = 0;
}

void Worker::finishing(const std::exception_ptr& error) {
  begin_settling();
  try {
    call_after_task(error);
  } catch (...) {
    // The task's own result still reaches its future.
    exception_ = std::current_exception();
    if (!exception_) throw;
    if (!pool_.account_.inherited()) count_death();
    return;
  }
  count_task(error != nullptr);
}

bool Worker::shows_task() const noexcept { return busy_ && !pool_.account_.inherited(); }

void Worker::running_kind(std::string_view kind) noexcept {
  if (!shows_task() || kind_ != nullptr) return;
  kind_ = pool_.account_.kinds().find_or_add(kind);
  if (kind_ != nullptr) pool_.account_.kinds().observe(kind_->wait, queued_at_, started_at_);
}

void Worker::show_label(std::string_view label) noexcept {
  if (shows_task()) slot_.set_label(label);
}

void Worker::show_context(std::string_view context) noexcept {
  if (shows_task()) slot_.set_context(context);
}

std::string Worker::shown_label() { return shows_task() ? slot_.record().label.get() : std::string(); }

[[gnu::always_inline]] inline void Worker::call_after_task(const std::exception_ptr& error) {
  if (std::exchange(after_task_due_, false) && pool_.options_.after_task) {
    pool_.options_.after_task(task_.label(), error);
  }
}

[[gnu::always_inline]] inline void Worker::count_task(bool failed) noexcept {
  busy_ = false;
  if (pool_.account_.inherited()) return;
  ended_at_ = pool_.account_.clock().now();
  slot_.observe_run(started_at_, ended_at_);
  slot_.end(ended_at_);
  if (kind_ != nullptr) [[unlikely]]
    pool_.account_.kinds().observe(std::exchange(kind_, nullptr)->run, started_at_, ended_at_);
  if (thread_context.current != nullptr) [[unlikely]]
    slot_.set_context({});
  if (failed) pool_.record_.failed.add();
  race_detector::release(&pool_.record_.finished)->add();
  pool_.blocked_submitters_.wake_one();
}

void Worker::count_unfinished_task() noexcept {
  if (busy_) count_task(true);
}

bool Worker::leave_pool() noexcept {
  const ledger::Uncancellable uncancellable;
  const bool replaces_itself = !retired_ && report_death();
  call_hook(pool_, "on_worker_exit", pool_.options_.on_worker_exit);
  return replaces_itself;
}

void Worker::count_death() noexcept {
  const auto cause = exception_ ? ledger::DeathCause::exception : ledger::DeathCause::thread_exit;
  const bool in_task = std::exchange(after_task_due_, false);
  if (in_task && exception_)
    call_hook(pool_, "after_task", pool_.options_.after_task, task_.label(), exception_);

  death_.emplace(pool_.account_, slot_, cause).explain(exception_);
  // Whoever waits on a future should find the death counted; otherwise the task's destructors come first.
  if (in_task && !promised) task_.reset();
  begin_settling();
  replaces_itself_ = pool_.record_death(*this, cause);
  ended_at_ = 0;
}

bool Worker::report_death() noexcept {
  const PoolOptions& options = pool_.options_;
  if (!death_) count_death();
  const std::exception_ptr exception = std::exchange(exception_, nullptr);
  const DeathReport report = *std::exchange(death_, std::nullopt);
  report.send(name_, options.on_worker_death != nullptr);
  task_.reset();
  note_free();

  if (options.on_worker_death) {
    const auto tell = [&] {
      options.on_worker_death({pool_.account_.name(), name_, report.label(), exception});
    };
    call_hook(pool_, "on_worker_death", std::function<void()>(std::cref(tell)));
  }
  return replaces_itself_;
}

}  // namespace threadvitals::pool
