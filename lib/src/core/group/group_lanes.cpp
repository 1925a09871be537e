// The part of `Group` that runs on its lanes.
//
// Nothing between a thread's start and the handler is noexcept: pthread_exit and cancellation unwind.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/group/group.hpp"
#include "core/group/thread_start.hpp"
#include "core/reporting/death_report.hpp"
#include "core/reporting/label.hpp"
#include "core/threading/deadline.hpp"
#include "core/threading/spinner.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {
namespace {

/// The id of the group that this thread is a lane of. It stays set while thread-local objects are destroyed.
thread_local std::uint64_t lane_of = 0;

/// Returns what the function threw. The unwinding of a thread is no such exception, and goes on.
template <class Function>
std::exception_ptr exception_from(Function function) {
  try {
    function();
    return nullptr;
  } catch (...) {
    if (!std::current_exception()) throw;
    return std::current_exception();
  }
}

/// Each visit to the lock takes a producer's cache lines away. A lane with a very quick handler would come
/// back for every few messages, and slow down the very producer that it waits for.
void keep_pace(const ledger::Clock& clock, std::uint64_t since) noexcept {
  for (const std::uint64_t least = clock.ticks(spin_seconds); clock.now() - since < least;) relax_cpu();
}

std::string failure_text(const std::exception_ptr& error) noexcept try {
  const ExceptionText text = ExceptionText::of(error);
  std::string line = text.type + (text.message.empty() ? "" : ": " + text.message);
  if (line.size() <= ledger::max_failure_bytes) return line;
  return line.substr(0, ledger::max_failure_bytes - 3) + "...";
} catch (const std::bad_alloc&) {
  return "an exception";
}

}  // namespace

bool Group::is_current() const noexcept { return lane_of == account_.id(); }

int Group::start_lane(Lane& lane) noexcept {
  try {
    lane.slot = account_.reserve_slot();
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
  pthread_t thread{};
  if (const int error = start_masked_thread(thread, options_.stack_size, &lane_main, &lane)) {
    account_.vacate(lane.slot);
    return error;
  }
  account_.occupy(lane.slot);
  lane.thread = thread;
  lane.down_since.reset();
  return 0;
}

void* Group::lane_main(void* lane) {
  struct Life {
    Lane& lane;
    bool served = false;
    ~Life() {
      ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
      if (!served && !lane.group->account_.inherited())
        lane.group->record_death(lane, ledger::DeathCause::thread_exit);
    }
  } life{*static_cast<Lane*>(lane)};

  life.lane.group->serve(life.lane);
  life.served = true;
  return nullptr;
}

void Group::serve(Lane& lane) {
  lane_of = account_.id();
  lane.slot.record().thread_id.set(::gettid());
  ::pthread_setname_np(::pthread_self(), lane.thread_name.c_str());
  ::pthread_sigmask(SIG_SETMASK, &signal_mask_, nullptr);

  std::unique_lock lock(lock_);
  while (take_batch(lane)) {
    lock.unlock();
    const std::uint64_t started_at = account_.clock().now();
    Outcome outcome = handle_batch(lane, started_at);
    // The handler forked, and this is the child: the lock and the records are the parent's.
    if (account_.inherited()) return;
    if (lane.run.count < options_.max_batch && lock_.was_contended()) keep_pace(account_.clock(), started_at);
    lock.lock();
    settle(lane, std::move(outcome));
  }
  account_.vacate(lane.slot);
}

bool Group::take_batch(Lane& lane) {
  while (stopping_ || (lane.box = scheduler_.next_for(lane)) == nullptr) {
    if (finished_) return false;
    scheduler_.wait_for_key(lane);
  }
  Mailbox& box = *lane.box;
  lane.run = backlog_.start_batch(box, box.retry.next_batch != 0 ? box.retry.next_batch : options_.max_batch);
  lane.first_number = lane.run.infos->number;
  lane.offered_through = std::exchange(
      box.offered_through, std::max(box.offered_through, lane.run.infos[lane.run.count - 1].number));
  ++busy_lanes_;
  announce_key_room(box);
  return true;
}

Group::Outcome Group::handle_batch(Lane& lane, std::uint64_t started_at) {
  const detail::UntypedBatch batch{lane.box->key, lane.number, lane.run.messages, lane.run.count};
  lane.slot.begin(FittedLabel(batch.key).text(), started_at, true);
  std::uint64_t weight = 0;
  for (const MessageInfo& info : std::span(lane.run.infos, batch.count)) {
    weight += info.weight;
    if (info.number > lane.offered_through) lane.slot.observe_wait(info.queued_at, started_at);
  }

  Outcome outcome;
  if (const std::exception_ptr error = exception_from([&] { client_->handle(batch); })) {
    if (!account_.inherited()) outcome = consult(lane, batch, error);
  }
  if (account_.inherited()) return outcome;
  outcome.weight = weight;
  if (client_->traits.needs_destroying &&
      (!outcome.recovery || outcome.recovery->action == Recovery::Action::skip)) {
    const ledger::Uncancellable uncancellable;
    client_->destroy(batch.messages, batch.count);
  }
  const std::uint64_t ended_at = account_.clock().now();
  lane.slot.observe_run(started_at, ended_at);
  lane.slot.end(ended_at);
  return outcome;
}

Group::Outcome Group::consult(Lane& lane, const detail::UntypedBatch& batch,
                              const std::exception_ptr& error) {
  using Action = Recovery::Action;
  Recovery recovery = Recovery::halt();
  bool asked_for = false;
  if (client_->traits.has_on_failure) {
    lane.deciding = true;
    const std::size_t attempt = lane.box->retry.throws + 1;
    if (const auto also = exception_from([&] { recovery = client_->on_failure(batch, error, attempt); })) {
      report_hook_failure(account_.name(), "on_failure", also);
    } else {
      asked_for = recovery.action == Action::halt;
    }
  }
  if (recovery.action == Action::retry || recovery.action == Action::skip ||
      (recovery.action == Action::split && batch.count > 1)) {
    return {recovery};
  }
  Outcome outcome{.recovery = Recovery::halt(), .failure = failure_text(error)};
  if (!asked_for) {
    report_halted_key(account_.name(), FittedLabel(batch.key).text(), outcome.failure);
  }
  return outcome;
}

Mailbox& Group::release_batch(Lane& lane) noexcept {
  --busy_lanes_;
  lane.first_number = ledger::none;
  lane.deciding.store(false, std::memory_order_relaxed);
  return *std::exchange(lane.box, nullptr);
}

void Group::settle(Lane& lane, Outcome outcome) noexcept {
  Mailbox& box = release_batch(lane);
  if (outcome.recovery && outcome.recovery->action != Recovery::Action::skip) {
    backlog_.return_batch(box);
    recover(box, lane.run.count, std::move(outcome));
  } else {
    backlog_.finish_batch(box, outcome.weight, outcome.recovery.has_value());
    box.retry.pass(lane.run.count);
    box.resumed_early = false;
    box.queue.waiting() == 0 ? backlog_.make_idle(box) : scheduler_.make_ready(box);
    announce_total_room();
  }
  note_progress();
}

void Group::recover(Mailbox& box, std::size_t count, Outcome outcome) noexcept {
  const Recovery recovery = outcome.recovery.value_or(Recovery::halt());
  const bool resumed = std::exchange(box.resumed_early, false);
  box.retry.repeat(count);
  if (stopping_) {
    box.state = Mailbox::State::stopped;
  } else if (recovery.action == Recovery::Action::retry) {
    ++box.retry.throws;
    retry_after(box, recovery.delay);
  } else if (recovery.action == Recovery::Action::split) {
    box.retry.split(count);
    scheduler_.make_ready(box);
  } else {
    box.retry.throws = 0;
    if (resumed) return scheduler_.make_ready(box);
    backlog_.halt(box, std::move(outcome.failure), account_.clock().now());
    wake_all(awaiting_total_room_);
  }
}

void Group::retry_after(Mailbox& box, std::chrono::duration<double> delay) noexcept {
  if (!(delay.count() > 0)) return scheduler_.make_ready(box);
  const auto until = static_cast<std::uint64_t>(deadline_after(delay).time_since_epoch().count());
  if (until < backlog_.next_delay_end()) lock_.wake(supervisor_sleeper_);
  backlog_.delay(box, until);
}

void Group::record_death(Lane& lane, ledger::DeathCause cause) noexcept {
  const DeathReport report(account_, lane.slot, cause);
  if (ledger::is_busy(lane.slot.record())) lane.slot.end(account_.clock().now());
  {
    const std::lock_guard lock(lock_);
    account_.record().deaths[static_cast<std::size_t>(cause)].add();
    account_.vacate(lane.slot);
    lane.down_since = Clock::now();
    lock_.wake(supervisor_sleeper_);
    if (lane.box != nullptr) {
      Mailbox& box = release_batch(lane);
      backlog_.return_batch(box);
      box.resumed_early = false;
      box.retry.repeat(lane.run.count);
      // A batch that ends every thread it gets must not have threads made as fast as they can be.
      constexpr std::size_t at_once = 3;
      if (const std::size_t deaths = ++box.retry.deaths; deaths <= at_once || stopping_) {
        scheduler_.reserve_for(lane, box);
      } else {
        retry_after(box, std::chrono::milliseconds(1 << std::min<std::size_t>(deaths - at_once, 10)));
      }
    }
    // It may have been woken for a key.
    scheduler_.wake_idle_lane();
    note_progress();
  }
  report.send(lane.thread_name, false);
}

}  // namespace threadvitals::pool
