#include "core/probe/member.hpp"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "core/reporting/label.hpp"
#include "core/threading/backoff.hpp"

namespace threadvitals::pool {

// A key's destructor, unlike a thread_local's, is not run by exit(), which is no worker's death.
const std::optional<pthread_key_t> Member::end_of_thread_ = [] {
  pthread_key_t key{};
  return ::pthread_key_create(&key, thread_ended) == 0 ? std::optional(key) : std::nullopt;
}();

Member::Member(std::shared_ptr<Probe> probe)
    : probe_id_(probe->account().id()),
      generation_(ledger::Region::generation()),
      clock_({probe->account().clock()}),
      probe_(std::move(probe)) {}

Member* Member::find_or_make(std::uint64_t probe) noexcept {
  Member* found = nullptr;
  for (Member** link = &own_members_; *link != nullptr && found == nullptr;) {
    Member* member = *link;
    if (member->inherited()) {
      *link = member->next_;
    } else if (member->probe_id_ == probe) {
      found = std::exchange(*link, member->next_);
    } else if (member->probe_->closed() && member->task_guards_.load() == 0 && member->depth_ == 0) {
      std::exchange(*link, member->next_)->disown();
    } else {
      link = &member->next_;
    }
  }
  if (found == nullptr) {
    std::shared_ptr<Probe> open = Probe::find(probe);
    if (!open || !end_of_thread_ || ::pthread_setspecific(*end_of_thread_, &own_members_) != 0)
      return nullptr;
    found = new (std::nothrow) Member(std::move(open));
    if (found == nullptr) return nullptr;
  }
  found->next_ = std::exchange(own_members_, found);
  return found;
}

void Member::thread_ended(void* round) noexcept {
  // The host's own key destructors may yet end a task, so this one asks to be called again after them.
  // Only for a task: there are just four rounds, and this may be the last.
  for (Member* member = own_members_; member != nullptr && round == &own_members_; member = member->next_) {
    if (member->inherited()) continue;
    const std::lock_guard lock(*member);
    if (member->depth_ > 0 && ::pthread_setspecific(*end_of_thread_, &end_of_thread_) == 0) return;
  }
  while (own_members_ != nullptr) {
    Member* member = std::exchange(own_members_, own_members_->next_);
    if (!member->inherited()) member->disown();
  }
}

void Member::disown() noexcept {
  lock();
  if (depth_ > 0) die(ledger::DeathCause::thread_exit);
  if (seat_) probe_->leave(give_up_seat());
  if (stripe_ != nullptr) probe_->release_stripe(*stripe_);
  probe_.reset();
  unlock_or_delete();
}

[[gnu::noinline]] void Member::lock() noexcept {
  for (Backoff backoff; locked_.exchange(true, std::memory_order_acquire);) backoff.wait();
}

std::unique_lock<Member> Member::lock_if_shared() noexcept {
  if (task_guards_.load(std::memory_order_acquire) == 0) return {};
  return std::unique_lock(*this);
}

void Member::unlock_or_delete() noexcept {
  if (!probe_ && worker_guards_ == 0 && task_guards_.load(std::memory_order_relaxed) == 0) {
    delete this;
  } else {
    unlock();
  }
}

[[gnu::noinline]] bool Member::seated() noexcept try {
  if (!seat_) seat_ = probe_->join();
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

ledger::Seat Member::give_up_seat() noexcept {
  settled_ = false;
  return std::exchange(seat_, {});
}

void Member::begin(detail::Span& span, std::string_view label, const std::uint64_t* queued_at) noexcept {
  if (std::exchange(irregular_, false)) clock_.start_over();
  if (!seat_ && !seated()) {
    // The task runs unseen, and must not stay queued for ever.
    if (queued_at != nullptr) probe_->account().record().dropped.add();
  } else if (depth_ == 0) {
    failure_.reset();
    overlapping_ = false;
    settled_ = true;
    begin_outermost(span, FittedLabel(label).text(), queued_at);
  } else {
    open(span, queued_at, false);
    (queued_at != nullptr ? seat_.record().nested_queued : seat_.record().nested_direct).bump();
  }
}

void Member::end(const detail::Span& span, bool failed) noexcept {
  // A death has counted it already.
  if (depth_ == 0) return;
  settled_ = false;
  const bool at_home = unwinding_.is_own();
  const bool exiting = at_home && unwinding_.exiting() && !span.exiting;
  if (exiting && depth_ == 1) {
    die(ledger::DeathCause::thread_exit);
    return;
  }
  if (!at_home || overlapping_) irregular_ = true;
  const auto [now, charged] = !at_home                         ? clock_.finish_elsewhere(span.start)
                              : clock_.ends_unseen(span.start) ? Clock::Run{span.start.at, 0}
                                                               : clock_.finish(span.start);
  const bool thrown = (at_home ? unwinding_.exceptions() : std::uncaught_exceptions()) > span.exceptions;
  if (thrown && worker_guards_ > 0) remember_failure(now);
  if (failed || thrown || exiting) probe_->account().record().failed.add();
  seat_.observe_run(span.start.at, now, charged);
  const std::uint64_t busy = span.outermost ? charged : seat_.shown_for(now);
  if (--depth_ == 0) {
    seat_.end_charging(busy);
    return;
  }
  seat_.record().nested_completed.bump();
  // Their starts are not kept, so the worker is stuck only once none of them has ended for that long.
  overlapping_ = overlapping_ || span.outermost;
  if (overlapping_) seat_.forget_task(now, busy);
}

void Member::remember_failure(std::uint64_t now) noexcept try {
  if (depth_ == 1) failure_ = {*ledger::read_worker(seat_.record(), now).task, std::exchange(noted_, {})};
} catch (const std::bad_alloc&) {
}

void Member::note(const std::exception& error) noexcept try {
  if (inherited()) return;
  ExceptionText text = ExceptionText::of(error);
  const std::lock_guard lock(*this);
  noted_ = std::move(text);
} catch (const std::bad_alloc&) {
}

void Member::die(ledger::DeathCause cause) noexcept {
  DeathReport report(probe_->account(), seat_, cause);
  if (cause == ledger::DeathCause::exception && failure_) {
    report.explain(std::move(failure_->error), std::move(failure_->task));
  }
  failure_.reset();
  depth_ = 0;
  probe_->bury(give_up_seat(), cause);
  report.send({}, false);
}

[[gnu::noinline]] void Member::begin_call_unusually(detail::Span& span, std::string_view label,
                                                    const std::uint64_t* queued_at) noexcept {
  const std::unique_lock lock = lock_if_shared();
  begin(span, label, queued_at);
}

[[gnu::noinline]] void Member::end_call_unusually(const detail::Span& span, bool failed) noexcept {
  if (inherited()) return;
  const std::unique_lock lock = lock_if_shared();
  end(span, failed);
}

[[gnu::noinline]] void Member::begin_guard_unusually(detail::Span& span, std::string_view label) noexcept {
  const std::unique_lock lock = lock_if_shared();
  begin(span, label, nullptr);
  if (span.member == nullptr) return;
  task_guards_.store(task_guards_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

[[gnu::noinline]] void Member::end_guard_unusually(const detail::Span& span, bool failed) noexcept {
  if (inherited()) return;
  lock();
  end(span, failed);
  task_guards_.store(task_guards_.load(std::memory_order_relaxed) - 1, std::memory_order_release);
  unlock_or_delete();
}

void Member::exempt() noexcept {
  if (inherited()) return;
  const std::lock_guard lock(*this);
  if (depth_ > 0) seat_.record().exempt.set(1);
}

void Member::join() noexcept {
  const std::lock_guard lock(*this);
  seated();
}

void Member::leave() noexcept {
  const std::lock_guard lock(*this);
  if (worker_guards_ == 0 && depth_ == 0 && seat_) probe_->leave(give_up_seat());
}

bool Member::begin_worker() noexcept {
  const std::lock_guard lock(*this);
  if (!seated()) return false;
  ++worker_guards_;
  return true;
}

void Member::end_worker(bool by_exception) noexcept {
  if (inherited()) return;
  lock();
  // Inside a task or another guard the thread is still at work, and the exception may yet be caught.
  if (--worker_guards_ == 0 && depth_ == 0 && seat_) {
    if (by_exception) {
      die(ledger::DeathCause::exception);
    } else {
      probe_->leave(give_up_seat());
    }
  }
  unlock_or_delete();
}

}  // namespace threadvitals::pool
