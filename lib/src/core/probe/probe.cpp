#include "core/probe/probe.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <csignal>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/reporting/death_report.hpp"
#include "core/reporting/label.hpp"
#include "core/reporting/log.hpp"
#include "core/threading/race_detector.hpp"
#include "ledger/per_process.hpp"

namespace threadvitals::pool {
namespace {

struct ProbeRegistry {
  std::recursive_mutex mutex;
  std::unordered_map<std::uint64_t, std::shared_ptr<Probe>> probes;
};

using OpenProbes = ledger::PerProcess<ProbeRegistry>;

constexpr std::size_t stripe_count = sizeof(ledger::PoolRecord::wrapped) / sizeof(ledger::Stripe);

std::size_t shared_stripe() noexcept {
  static std::atomic<std::size_t> threads_seen{0};
  [[gnu::tls_model("initial-exec")]] static thread_local std::size_t number = 0;
  if (number == 0) number = ++threads_seen;
  return number % stripe_count;
}

}  // namespace

Probe::Probe(const ProbeOptions& options)
    : account_({.name = options.name,
                .kind = ledger::PoolKind::probe,
                .max_threads = options.max_threads,
                .queue_capacity = options.queue_capacity,
                .stuck_after = options.stuck_after,
                .exhausted_after = options.exhausted_after}) {
  warn_if_ledger_is_private();
}

Probe* Probe::open(const ProbeOptions& options) {
  const auto probe = std::make_shared<Probe>(options);
  add_to_drain(probe);
  ProbeRegistry& registry = OpenProbes::get();
  const std::lock_guard lock(registry.mutex);
  registry.probes.emplace(probe->account_.id(), probe);
  return probe.get();
}

Probe* Probe::reopen(std::atomic<Probe*>& inherited, const ProbeOptions& options) {
  const std::lock_guard lock(OpenProbes::get().mutex);
  if (inherited.load()->inherited()) inherited = open(options);
  return inherited;
}

void Probe::close() noexcept {
  account_.close();
  const std::shared_ptr<Probe> freed_after_unlock = shared_from_this();
  ProbeRegistry& registry = *OpenProbes::existing();
  const std::lock_guard lock(registry.mutex);
  registry.probes.erase(account_.id());
}

[[gnu::noinline]] std::shared_ptr<Probe> Probe::find(std::uint64_t id) noexcept {
  ProbeRegistry* registry = OpenProbes::existing();
  if (registry == nullptr) return nullptr;
  const std::lock_guard lock(registry->mutex);
  const auto found = registry->probes.find(id);
  return found == registry->probes.end() ? nullptr : found->second;
}

std::uint64_t Probe::started(bool directly_too) noexcept {
  const std::lock_guard lock(mutex_);
  std::uint64_t total = account_.record().dropped.get() + account_.record().handed_over.get();
  for (const ledger::WorkerRecord* slot : account_.slots()) {
    total += ledger::started_from_queue(*slot) + (directly_too ? ledger::started_directly(*slot) : 0);
  }
  return total;
}

ledger::Stripe* Probe::hold_stripe() noexcept {
  for (std::uint32_t held = held_stripes_.load(std::memory_order_relaxed);;) {
    const std::size_t index = std::countr_one(held);
    if (index >= stripe_count) return nullptr;
    if (held_stripes_.compare_exchange_weak(held, held | 1U << index))
      return &account_.record().wrapped[index];
  }
}

void Probe::release_stripe(const ledger::Stripe& stripe) noexcept {
  held_stripes_ &= ~(1U << (&stripe - account_.record().wrapped));
}

[[gnu::noinline]] void Probe::mark_wrapped(std::uint64_t now) noexcept {
  const ledger::PoolRecord& record = account_.record();
  if (record.reported_queue.get() != ledger::none) return;
  account_.mark_queue(
      now, [&] { return ledger::wrapped_total(record); }, [this] { return started(false); });
}

[[gnu::noinline]] void Probe::count_on_shared_stripe() noexcept {
  account_.record().wrapped[shared_stripe()].shared.add();
}

void Probe::take_back_queued(bool was_dropped) noexcept {
  constexpr std::uint64_t minus_one = ~std::uint64_t{0};
  if (was_dropped) account_.record().dropped.add(minus_one);
  account_.record().wrapped[shared_stripe()].shared.add(minus_one);
}

void Probe::set_threads(std::size_t threads) noexcept {
  const std::lock_guard lock(mutex_);
  threads_are_reported_ = true;
  count_replacements(threads - std::min<std::uint64_t>(threads, account_.record().threads.get()));
  account_.set_threads(threads);
}

void Probe::set_queued(std::size_t tasks) noexcept {
  ledger::PoolRecord& record = account_.record();
  // For a probe that sees no task start, a queue that gets shorter is the only sign that it moves.
  const std::uint64_t before = record.reported_queue.get();
  if (before != ledger::none && tasks < before && !has_had_workers_) record.handed_over.add(before - tasks);
  if (tasks == 0) {
    reported_tail_.store(0, std::memory_order_relaxed);
  } else {
    const auto first_new = [&] {
      const std::uint64_t head = started(true);
      return std::clamp(reported_tail_.exchange(head + tasks), head, head + tasks);
    };
    account_.mark_queue(account_.clock().now(), first_new, [this] { return started(true); });
  }
  record.reported_queue.set(std::min<std::uint64_t>(tasks, ledger::none - 1));
}

void Probe::rejected() noexcept try {
  account_.count_rejection(ledger::RejectReason::exhausted);
  if (!account_.exhaustion_due()) return;
  const std::lock_guard lock(mutex_);
  account_.post_exhaustion(ledger::ExhaustionTrigger::rejected, account_.counts(), account_.busy_workers());
} catch (const std::bad_alloc&) {
  // The rejection is counted all the same.
}

ledger::Counts Probe::counts() {
  find_vanished_workers();
  const std::lock_guard lock(mutex_);
  return account_.counts();
}

OpenWork Probe::drain_step() {
  if (closed()) return {};
  const ledger::Counts now = counts();
  const std::lock_guard lock(mutex_);
  const auto is_awaited = [](const ledger::WorkerRecord* slot) {
    const bool is_busy = ledger::is_busy(*slot);
    race_detector::acquire(slot);
    return is_busy && slot->exempt.get() == 0;
  };
  const auto running = static_cast<std::uint64_t>(std::ranges::count_if(account_.slots(), is_awaited));
  // The completed ones too, since a task may have ended between the two readings.
  return {account_.name(), now.submitted + now.completed, running, now.queued};
}

ledger::WorkerSlot Probe::join(bool declared) {
  find_vanished_workers();
  const std::lock_guard lock(mutex_);
  const ledger::WorkerSlot slot = account_.reserve_slot();
  slot.record().thread_id.set(::gettid());
  slot.record().occupied.set(1);
  has_had_workers_ = true;
  count_replacements(1);
  // A pool may share its threads with others, as GLib's do. So a newcomer to a pool that has its maximum has
  // taken the place of a member, unless all are busy.
  const std::uint64_t present = members_++ - departed_;
  const std::uint64_t most = account_.record().max_threads.get();
  const auto is_busy = [](const ledger::WorkerRecord* each) { return ledger::is_busy(*each); };
  if (!declared && most > 0 && present >= most &&
      static_cast<std::uint64_t>(std::ranges::count_if(account_.slots(), is_busy)) < present)
    ++departed_;
  if (!threads_are_reported_) account_.set_threads(members_ - departed_);
  return slot;
}

void Probe::count_replacements(std::uint64_t new_threads) noexcept {
  const std::uint64_t replaced = std::min(replacements_due_, new_threads);
  replacements_due_ -= replaced;
  account_.record().replacements.add(replaced);
}

void Probe::vacate(ledger::WorkerSlot slot) noexcept {
  slot.record().occupied.set(0);
  --members_;
  if (departed_ > 0) --departed_;
  if (!threads_are_reported_) account_.set_threads(members_ - departed_);
  account_.vacate(slot);
}

void Probe::leave(ledger::WorkerSlot slot) noexcept {
  const std::lock_guard lock(mutex_);
  vacate(slot);
}

void Probe::report_death(std::string_view label) noexcept {
  const std::exception_ptr error = std::current_exception();
  const auto cause = error ? ledger::DeathCause::exception : ledger::DeathCause::thread_exit;
  {
    const std::lock_guard lock(mutex_);
    account_.record().deaths[static_cast<std::size_t>(cause)].add();
    ++replacements_due_;
  }
  // It has no slot of ours, so the report is made from a stand-in.
  ledger::WorkerRecord worker{};
  const ledger::WorkerSlot slot(&worker, ledger::Region::instance());
  if (!label.empty()) slot.begin(FittedLabel(label).text(), account_.clock().now(), false);
  DeathReport report(account_, slot, cause);
  report.explain(error);
  report.send({}, false);
}

void Probe::record_death(ledger::WorkerSlot slot, ledger::DeathCause cause) noexcept {
  const std::lock_guard lock(mutex_);
  record_death_under_lock(slot, cause);
}

void Probe::record_death_under_lock(ledger::WorkerSlot slot, ledger::DeathCause cause) noexcept {
  ledger::WorkerRecord& worker = slot.record();
  if (ledger::is_busy(worker)) {
    const std::uint64_t now = account_.clock().now();
    const std::uint64_t nested =
        worker.nested_queued.get() + worker.nested_direct.get() - worker.nested_completed.get();
    for (std::uint64_t task = 0; task <= nested; ++task) slot.observe_run(worker.started_at.get(), now);
    account_.record().failed.add(nested + 1);
    worker.nested_completed.bump(nested);
    slot.end(now);
  }
  // Observers count a death themselves for an occupied slot whose thread has gone. So the slot is freed
  // first, or the death would be counted twice.
  vacate(slot);
  account_.record().deaths[static_cast<std::size_t>(cause)].add();
  ++replacements_due_;
}

void Probe::find_vanished_workers() noexcept {
  // Reports make system calls, so they go out after the lock is released.
  std::vector<DeathReport> reports;
  const int saved_errno = errno;
  try {
    const std::lock_guard lock(mutex_);
    const ledger::Clock& clock = account_.clock();
    if (clock.now() < next_vanished_check_) return;
    const pid_t process = ::getpid();
    for (ledger::WorkerRecord* record : account_.slots()) {
      const auto thread = static_cast<pid_t>(record->thread_id.get());
      if (thread == 0 || ::tgkill(process, thread, 0) == 0 || errno != ESRCH) continue;
      const ledger::WorkerSlot slot(record, ledger::Region::instance());
      reports.emplace_back(account_, slot, ledger::DeathCause::vanished);
      record_death_under_lock(slot, ledger::DeathCause::vanished);
    }
    // A check costs one system call for each slot. This delay keeps checks to a few per cent of a core,
    // however often they are asked for.
    next_vanished_check_ = clock.now() + account_.slots().size() * clock.ticks(10e-6);
  } catch (const std::bad_alloc&) {
    // The next check finds the rest.
  }
  for (const DeathReport& report : reports) report.send({}, false);
  errno = saved_errno;
}

}  // namespace threadvitals::pool
