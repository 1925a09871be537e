#include "core/probe/probe_thread.hpp"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "core/reporting/label.hpp"
#include "core/threading/backoff.hpp"

namespace threadvitals::pool {

// A pthread key tells of a thread's end. The destructor of a thread_local would also be run by exit(), which
// is not a worker death. The priority makes it before the globals of a program that links core statically.
[[gnu::init_priority(101)]] const std::optional<pthread_key_t> ProbeThread::end_of_thread_ = [] {
  pthread_key_t key{};
  return ::pthread_key_create(&key, thread_ended) == 0 ? std::optional(key) : std::nullopt;
}();

ProbeThread::ProbeThread(std::shared_ptr<Probe> probe)
    : probe_id_(probe->account().id()),
      generation_(ledger::Region::generation()),
      clock_(probe->account().clock()),
      probe_(std::move(probe)) {
  attach_display();
}

ProbeThread* ProbeThread::find_or_make(std::uint64_t probe) noexcept {
  ProbeThread* found = nullptr;
  for (ProbeThread** link = &thread_list_; *link != nullptr && found == nullptr;) {
    ProbeThread* thread = *link;
    if (thread->inherited()) {
      *link = thread->next_;
    } else if (thread->probe_id_ == probe) {
      found = std::exchange(*link, thread->next_);
    } else if (thread->probe_->closed() && thread->task_guards_.load() == 0 && thread->depth_ == 0) {
      std::exchange(*link, thread->next_)->detach();
    } else {
      link = &thread->next_;
    }
  }
  if (found == nullptr) {
    std::shared_ptr<Probe> open = Probe::find(probe);
    if (!open || !end_of_thread_ || ::pthread_setspecific(*end_of_thread_, &thread_list_) != 0)
      return nullptr;
    found = new (std::nothrow) ProbeThread(std::move(open));
    if (found == nullptr) return nullptr;
  }
  found->next_ = std::exchange(thread_list_, found);
  return found;
}

void ProbeThread::thread_ended(void* round) noexcept {
  // The host's own key destructors may still end a running task, so this one asks to be called again after
  // them. It asks only if a task is running, because glibc makes just four rounds and this may be the last.
  for (ProbeThread* thread = thread_list_; thread != nullptr && round == &thread_list_;
       thread = thread->next_) {
    if (thread->inherited()) continue;
    const std::lock_guard lock(*thread);
    if (thread->depth_ > 0 && ::pthread_setspecific(*end_of_thread_, &end_of_thread_) == 0) return;
  }
  while (thread_list_ != nullptr) {
    ProbeThread* thread = std::exchange(thread_list_, thread_list_->next_);
    if (!thread->inherited()) thread->detach();
  }
}

void ProbeThread::detach() noexcept {
  detach_display();
  lock();
  if (depth_ > 0) die(ledger::DeathCause::thread_exit);
  if (slot_) probe_->leave(release_slot());
  if (stripe_ != nullptr) probe_->release_stripe(*stripe_);
  probe_.reset();
  unlock_or_delete();
}

[[gnu::noinline]] void ProbeThread::lock() noexcept {
  for (Backoff backoff; locked_.exchange(true, std::memory_order_acquire);) backoff.wait();
}

std::unique_lock<ProbeThread> ProbeThread::lock_if_shared() noexcept {
  if (task_guards_.load(std::memory_order_acquire) == 0) return {};
  return std::unique_lock(*this);
}

void ProbeThread::unlock_or_delete() noexcept {
  if (!probe_ && worker_guards_ == 0 && task_guards_.load(std::memory_order_relaxed) == 0) {
    delete this;
  } else {
    unlock();
  }
}

[[gnu::noinline]] bool ProbeThread::ensure_slot(bool declared) noexcept try {
  if (slot_) return true;
  slot_ = probe_->join(declared);
  slot_.set_context(thread_context.text());
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

ledger::WorkerSlot ProbeThread::release_slot() noexcept {
  fast_path_ready_ = false;
  return std::exchange(slot_, {});
}

void ProbeThread::begin(detail::RunningTask& task, std::string_view label,
                        const std::uint64_t* queued_at) noexcept {
  if (!slot_ && !ensure_slot(false)) {
    // Memory is short, so the task is not tracked. Counting it as dropped takes it out of the queue.
    if (queued_at != nullptr) probe_->account().record().dropped.add();
  } else if (depth_ == 0) {
    failure_.reset();
    overlapping_ = false;
    long_lived_tasks_ = 0;
    fast_path_ready_ = true;
    begin_outermost(task, FittedLabel(label).text(), queued_at);
  } else {
    open(task, queued_at);
    task.was_exempt = slot_.record().exempt.get() != 0;
    update_exemption(false, task.started_at, task.started_at);
    (queued_at != nullptr ? slot_.record().nested_queued : slot_.record().nested_direct).bump();
  }
}

void ProbeThread::end(const detail::RunningTask& task, bool failed) noexcept {
  // The task was counted when its thread died.
  if (depth_ == 0) return;
  fast_path_ready_ = false;
  const bool on_own_thread = unwinding_.is_own();
  const bool exiting = on_own_thread && unwinding_.exiting() && !task.exiting;
  if (exiting && depth_ == 1) {
    die(ledger::DeathCause::thread_exit);
    return;
  }
  const std::uint64_t now = clock_.now();
  const bool thrown =
      (on_own_thread ? unwinding_.exceptions() : std::uncaught_exceptions()) > task.exceptions;
  if (thrown && worker_guards_ > 0) remember_failure(now);
  if (failed || thrown || exiting) probe_->account().record().failed.add();
  slot_.observe_run(task.started_at, now);
  if (task.kind != nullptr) probe_->account().kinds().observe(task.kind->run, task.started_at, now);
  if (task.long_lived && long_lived_tasks_ > 0) --long_lived_tasks_;
  if (--depth_ == 0) {
    race_detector::release(&slot_.record());
    slot_.end(now);
    return;
  }
  slot_.record().nested_completed.bump();
  // The start times of overlapping tasks are not kept, so the worker is stuck only once none of them has
  // ended for `stuck_after`.
  overlapping_ = overlapping_ || task.outer_tasks == 0;
  if (depth_ == 1 && outermost_label_) {
    slot_.set_label(outermost_label_->view());
    outermost_label_.reset();
  }
  if (overlapping_) slot_.forget_task(now);
  const bool was_innermost = task.outer_tasks >= depth_;
  update_exemption(was_innermost ? task.was_exempt : slot_.record().exempt.get() != 0, now, now);
}

void ProbeThread::update_exemption(bool innermost_is_long_lived, std::uint64_t since,
                                   std::uint64_t now) noexcept {
  ledger::Word& shown = slot_.record().exempt;
  const bool all_are_long_lived = long_lived_tasks_ >= depth_;
  const bool exempt = all_are_long_lived || (innermost_is_long_lived && long_lived_tasks_ > 0);
  if (all_are_long_lived) {
    exempt_since_ = 0;
  } else if (shown.get() == 0) {
    exempt_since_ = since;
  } else if (!exempt) {
    slot_.discount(exempt_since_, now);
  }
  shown.set(exempt ? 1 : 0);
}

void ProbeThread::remember_failure(std::uint64_t now) noexcept try {
  if (depth_ == 1)
    failure_ = {*ledger::read_worker(slot_.record(), now).task, std::exchange(noted_exception_, {})};
} catch (const std::bad_alloc&) {
}

void ProbeThread::note(const std::exception& error) noexcept try {
  if (inherited()) return;
  ExceptionText text = ExceptionText::of(error);
  const std::lock_guard lock(*this);
  noted_exception_ = std::move(text);
} catch (const std::bad_alloc&) {
}

void ProbeThread::die(ledger::DeathCause cause) noexcept {
  DeathReport report(probe_->account(), slot_, cause);
  if (cause == ledger::DeathCause::exception && failure_) {
    report.explain(std::move(failure_->error), std::move(failure_->task));
  }
  failure_.reset();
  outermost_label_.reset();
  depth_ = 0;
  probe_->record_death(release_slot(), cause);
  report.send({}, false);
}

[[gnu::noinline]] void ProbeThread::begin_call_slow(detail::RunningTask& task, std::string_view label,
                                                    const std::uint64_t* queued_at) noexcept {
  const std::unique_lock lock = lock_if_shared();
  begin(task, label, queued_at);
}

[[gnu::noinline]] void ProbeThread::end_call_slow(const detail::RunningTask& task, bool failed) noexcept {
  if (inherited()) return;
  const std::unique_lock lock = lock_if_shared();
  end(task, failed);
}

[[gnu::noinline]] void ProbeThread::begin_guard_slow(detail::RunningTask& task,
                                                     std::string_view label) noexcept {
  const std::unique_lock lock = lock_if_shared();
  begin(task, label, nullptr);
  if (task.thread == nullptr) return;
  task_guards_.store(task_guards_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

[[gnu::noinline]] void ProbeThread::end_guard_slow(const detail::RunningTask& task, bool failed) noexcept {
  if (inherited()) return;
  lock();
  end(task, failed);
  task_guards_.store(task_guards_.load(std::memory_order_relaxed) - 1, std::memory_order_release);
  unlock_or_delete();
}

void ProbeThread::note_refusal() noexcept {
  refused_at_ = std::exchange(last_queued_at_, 0);
  if (refused_at_ != 0 && refused_at_ == dropped_at_) probe_->take_back_queued(true);
}

void ProbeThread::count_dropped(std::uint64_t probe, std::uint64_t queued_at) noexcept {
  const std::shared_ptr<Probe> open = Probe::find(probe);
  if (!open) return;
  ProbeThread* thread = thread_list_;
  while (thread != nullptr && thread->probe_id_ != probe) thread = thread->next_;
  if (thread != nullptr && thread->refused_at_ == queued_at) {
    thread->refused_at_ = 0;
    return open->take_back_queued(false);
  }
  if (thread != nullptr && thread->last_queued_at_ == queued_at) thread->dropped_at_ = queued_at;
  open->account().record().dropped.add();
}

void ProbeThread::set_kind(detail::RunningTask& task, std::string_view kind,
                           const std::uint64_t* queued_at) noexcept {
  if (kind.empty()) return;
  ledger::Kinds& kinds = probe_->account().kinds();
  task.kind = kinds.find_or_add(FittedLabel(kind).text());
  if (task.kind != nullptr && queued_at != nullptr)
    kinds.observe(task.kind->wait, *queued_at, task.started_at);
}

void ProbeThread::show_label(std::string_view label) noexcept {
  if (inherited()) return;
  const std::unique_lock lock = lock_if_shared();
  if (depth_ > 1 && !outermost_label_) outermost_label_ = slot_.record().label;
  if (depth_ > 0) slot_.set_label(label);
}

std::string ProbeThread::shown_label() {
  if (inherited()) return {};
  const std::unique_lock lock = lock_if_shared();
  return depth_ > 0 ? slot_.record().label.get() : std::string();
}

void ProbeThread::show_context(std::string_view context) noexcept {
  if (inherited()) return;
  const std::unique_lock lock = lock_if_shared();
  if (slot_) slot_.set_context(context);
}

void ProbeThread::mark_long_lived(detail::RunningTask& task) noexcept {
  if (inherited()) return;
  const std::lock_guard lock(*this);
  if (depth_ == 0 || std::exchange(task.long_lived, true)) return;
  ++long_lived_tasks_;
  const bool is_innermost = task.outer_tasks + 1 >= depth_;
  update_exemption(is_innermost || slot_.record().exempt.get() != 0, task.started_at, clock_.now());
}

void ProbeThread::join() noexcept {
  const std::lock_guard lock(*this);
  ensure_slot(true);
}

void ProbeThread::leave() noexcept {
  const std::lock_guard lock(*this);
  if (worker_guards_ == 0 && depth_ == 0 && slot_) probe_->leave(release_slot());
}

bool ProbeThread::begin_worker() noexcept {
  const std::lock_guard lock(*this);
  if (!ensure_slot(true)) return false;
  ++worker_guards_;
  return true;
}

void ProbeThread::end_worker(bool by_exception) noexcept {
  if (inherited()) return;
  lock();
  // Inside a task or another guard the thread is still at work, and the exception may yet be caught.
  if (--worker_guards_ == 0 && depth_ == 0 && slot_) {
    if (by_exception) {
      die(ledger::DeathCause::exception);
    } else {
      probe_->leave(release_slot());
    }
  }
  unlock_or_delete();
}

}  // namespace threadvitals::pool
