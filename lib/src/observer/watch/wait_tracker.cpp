#include "observer/watch/wait_tracker.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "observer/classify/role.hpp"
#include "observer/model/wait_graph.hpp"
#include "observer/waits/confirmation.hpp"
#include "observer/waits/progress.hpp"

namespace threadvitals::watch {
namespace {

WaitState::Place place_of(const source::SystemCall& call) {
  // A condition variable's waiters take turns at two words that lie side by side.
  const std::uint64_t subject = call.number == SYS_futex ? call.arguments[0] / 8 : call.arguments[0];
  return {static_cast<std::uint64_t>(call.number), call.stack_pointer, call.program_counter, subject};
}

std::uint64_t progress_address_of(const WaitState& wait) {
  return wait.facts() != nullptr ? wait.facts()->progress_address : 0;
}

}  // namespace

bool WaitTracker::is_frozen() {
  if (!frozen_) frozen_ = scan_.source.is_frozen();
  return *frozen_;
}

bool WaitTracker::is_paused(int id) {
  return is_frozen() || model::is_stopped(model::KernelState{
                            scan_.source.thread_info(id).value_or(source::ThreadInfo()).state});
}

bool WaitTracker::have_all_run(base::Clock::time_point since) const {
  return std::ranges::all_of(scan_.threads, [&](const auto& thread) {
    const WaitState& wait = thread->wait;
    return wait.lacks_stack() || wait.last_ran >= since || scan_.source.run_counts(thread->id) != wait.counts;
  });
}

WaitState WaitTracker::next_wait(const ThreadRecord& thread, WaitState wait) {
  const bool is_new_call =
      wait.counts != thread.wait.counts || wait.running || (!wait.call && !scan_.is_quiet);
  const auto call = is_new_call ? scan_.source.system_call(thread.id) : wait.call;
  const bool is_back = call && !call->running && place_of(*call) == wait.place;
  if (wait.wakeups && !is_back) {
    // It may be on its way to a signal handler, or in one. The next scans will tell.
    constexpr int most_misses = 3;
    if (wait.wakeups->misses < most_misses &&
        (!call || call->running || waits::signal_trace(scan_.source, *wait.call))) {
      WaitState as_before = thread.wait;
      as_before.wakeups = wait.wakeups;
      ++as_before.wakeups->misses;
      return as_before;
    }
  }
  const bool keeps_its_time = wait.wakeups && has_got_no_further(thread, wait) && is_back;
  if (is_new_call && !keeps_its_time) set_call(wait, call);
  read_owner(wait, is_new_call);
  read_progress(thread.id, wait);
  if (wait.is_at_lock() && wait.quiet() >= lasting_wait && is_frozen()) wait.passed_over = scan_.now;

  wait.at_gate = wait.waits_for_itself() && scan_.gates.contains(wait.lock_address);
  if (!wait.call || wait.at_gate || (!wait.waits_for_itself() && !thread.deadlocked)) {
    wait.wakeups.reset();
  } else if (!wait.wakeups || !is_back) {
    wait.wakeups = {waits::signal_trace(scan_.source, *wait.call), is_paused(thread.id)};
  }
  if (wait.wakeups && (is_new_call || !thread.wait.wakeups))
    wait.wakeups->counts = scan_.source.run_counts(thread.id).value_or(wait.counts);
  return wait;
}

/// A lock of a thread's own is a gate once the thread is seen to get through. Signals and stops wake it too.
bool WaitTracker::has_got_no_further(const ThreadRecord& thread, WaitState& wait) {
  const WaitState& before = thread.wait;
  WaitState::Wakeups& wakeups = *wait.wakeups;
  const bool ran = wait.counts != before.counts && wait.counts != wakeups.counts;
  const bool was_paused = wakeups.paused;
  wakeups.misses = 0;
  wakeups.paused = ran || was_paused ? is_paused(thread.id) : is_frozen();
  if (wakeups.paused || was_paused) {
    wait.stuck_since = std::min(scan_.now, wait.stuck_since + (scan_.now - before.polled));
    wait.passed_over = scan_.now;
    return true;
  }
  if (!ran) return true;

  const bool has_settled = thread.deadlocked || before.polled - before.stuck_since >=
                                                    std::chrono::duration<double>(waits::settling_seconds);
  const waits::Wakeup wakeup =
      waits::explain_wakeup(scan_.source, thread.id, *wait.call, wakeups.trace, has_settled);
  if (wakeup != waits::Wakeup::not_a_signal) return wakeup == waits::Wakeup::signal;
  // A debugger's visit between two scans wakes every thread, once to stop and once to go on.
  if (has_settled && wait.counts.run_count >= wakeups.counts.run_count + 2 && have_all_run(before.polled))
    return true;
  // After so long, the first may be for a handler that has a stack of its own.
  const bool is_excused = has_settled && !std::exchange(wakeups.any_unexplained, true);
  constexpr std::size_t most_gates = 256;
  if (wait.waits_for_itself() && !is_excused && scan_.gates.size() < most_gates)
    scan_.gates.insert(wait.lock_address);
  return false;
}

void WaitTracker::set_call(WaitState& wait, const std::optional<source::SystemCall>& call) const {
  const bool running = call && call->running;
  // A restless waiter is often caught awake. It has not got through unless its lock has changed hands.
  if (running && progress_address_of(wait) != 0 && wait.progress_stood_still &&
      scan_.source.read_value<std::uint64_t>(progress_address_of(wait)) == wait.progress) {
    return;
  }
  const bool stays_running = std::exchange(wait.running, running) && running;
  const bool was_waiting = wait.call.has_value();
  wait.call = running ? std::nullopt : call;
  wait.passed_over.reset();
  if (!wait.call) {
    wait.owner = 0;
  } else if (const auto place = place_of(*wait.call); std::exchange(wait.place, place) != place) {
    wait.in_place_since = scan_.now;
  }
  if (stays_running || (was_waiting && progress_address_of(wait) != 0)) return;
  wait.progress.reset();
  wait.stuck_since = scan_.now;
}

/// A lock can change hands while its waiters sleep on.
void WaitTracker::read_owner(WaitState& wait, bool is_new_call) {
  if (!wait.call) return;
  const auto& arguments = wait.call->arguments;
  // No lock is waited for with the value 0, as most idle threads wait. Only this process can change a private
  // futex.
  const bool may_have_changed = wait.call->number == SYS_futex && (wait.is_at_lock() || arguments[2] != 0) &&
                                !(scan_.is_quiet && (arguments[1] & FUTEX_PRIVATE_FLAG) != 0);
  if (!is_new_call && !may_have_changed) return;
  const auto [lock, added] = locks_.try_emplace(
      {static_cast<std::uint64_t>(wait.call->number), arguments[0], arguments[1], arguments[2]});
  if (added) lock->second = waits::apparent_wait(scan_.source, *wait.call);
  if (std::exchange(wait.owner, lock->second.owner_namespace_id) != lock->second.owner_namespace_id) {
    wait.in_place_since = scan_.now;
    if (!is_new_call) wait.passed_over = scan_.now;
  }
  wait.kind = lock->second.kind;
  wait.lock_address = lock->second.lock_address;
}

void WaitTracker::read_progress(int id, WaitState& wait) const {
  source::ProcessSource& source = scan_.source;
  if (wait.running || progress_address_of(wait) != 0) {
    const auto progress =
        wait.running ? source.sleep_count(id) : source.read_value<std::uint64_t>(progress_address_of(wait));
    wait.progress_stood_still = progress && std::exchange(wait.progress, progress) == progress;
    if (!wait.progress_stood_still) wait.stuck_since = scan_.now;
  } else if (const auto* facts = wait.facts(); facts != nullptr && !facts->reader_pids.empty()) {
    const std::uint64_t progress =
        waits::progress_of_readers(*source.kernel(), facts->reader_pids, scan_.now - wait.stuck_since);
    constexpr std::chrono::seconds shortest_watch{3};
    if (!wait.progress) wait.readers_known_from = scan_.now + shortest_watch;
    if (std::exchange(wait.progress, progress).value_or(progress) != progress) wait.passed_over = scan_.now;
  }
}

bool has_not_run(const model::Thread& thread, const source::RunCounts& counts) {
  return thread.kernel_state != model::KernelState::running && thread.run_count != 0 &&
         thread.run_count == counts.run_count &&
         std::abs(thread.cpu_seconds - static_cast<double>(counts.cpu_nanoseconds) / 1e9) < 1e-6;
}

bool is_in_same_wait(const model::Thread& thread, const WaitState& state) {
  return state.call && thread.wait &&
         (thread.frames.empty() || thread.frames.front().stack_pointer == state.call->stack_pointer);
}

void learn_from_stack(WaitState& state, const model::Snapshot& snapshot, const model::Thread& thread,
                      base::Clock::time_point now) {
  using model::WaitKind;
  const model::Wait& wait = *thread.wait;
  const bool for_work = wait.kind == WaitKind::future || wait.kind == WaitKind::child || !wait.pool.empty();
  const bool for_child = !wait.owner_pids.empty() && wait.resource.kind == model::Resource::Kind::pipe;
  state.last_facts = {.place = state.place,
                      // A lock that signals events is waited for as a condition variable is.
                      .kind = wait.signals_events ? WaitKind::condition : wait.kind,
                      .idle = thread.idle == true || wait.takes_turns ||
                              classify::role_of(snapshot, thread) == classify::Role::observer,
                      .may_matter = model::may_stall(thread) || model::waits_in_open(thread) ||
                                    wait.writing || for_work || for_child || wait.needs_all_stacks,
                      .for_process = wait.writing || for_child || wait.kind == WaitKind::file_lock ||
                                     wait.kind == WaitKind::child,
                      .progress_address = wait.progress_address,
                      .reader_pids = wait.reader_pids};
  // The scheduler knows of the time before watching began, but also counts the time spent stopped.
  const bool was_paused =
      snapshot.frozen || model::is_stopped(thread.kernel_state) || (state.wakeups && state.passed_over);
  if (thread.wait_seconds && has_not_run(thread, state.counts) && !was_paused) {
    const auto asleep = std::chrono::duration_cast<base::Clock::duration>(
        std::chrono::duration<double>(*thread.wait_seconds));
    state.stuck_since = std::min(state.stuck_since, now - asleep);
  }
}

}  // namespace threadvitals::watch
