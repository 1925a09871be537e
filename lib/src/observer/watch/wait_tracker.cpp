#include "observer/watch/wait_tracker.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "observer/model/lookup.hpp"
#include "observer/model/wait_graph.hpp"
#include "observer/waits/waits.hpp"

namespace threadvitals::watch {
namespace {

WaitTracker::Place place_of(const source::SystemCall& call) {
  // A condition variable's waiters take turns at two words that lie side by side.
  const std::uint64_t subject = call.number == SYS_futex ? call.arguments[0] / 8 : call.arguments[0];
  return {static_cast<std::uint64_t>(call.number), call.stack_pointer, call.program_counter, subject};
}

bool waits_for_itself(const WaitTracker::Tracked& tracked) {
  return tracked.owner != 0 && tracked.owner == tracked.sample.namespace_id;
}

}  // namespace

void WaitTracker::update(source::ProcessSource& source, std::span<const ThreadTable::Sample> samples,
                         bool all, base::Clock::time_point now) {
  if (all) {
    std::erase_if(threads_, [&](const auto& entry) {
      return !std::ranges::binary_search(samples, entry.first, {}, &ThreadTable::Sample::id);
    });
  }
  // A lock can change hands while its waiters sleep on, so it is read every time, but once for all of them.
  std::map<std::array<std::uint64_t, 4>, model::Wait> locks;
  for (const ThreadTable::Sample& sample : samples) {
    Tracked& tracked = threads_[sample.id];
    const bool ran = tracked.sample.schedstat != sample.schedstat;
    tracked.sample = sample;
    const bool is_new_call = ran || !tracked.call;
    if (is_new_call) update_call(source, tracked, ran, now);
    // No lock is waited for with the value 0, as most idle threads wait.
    if (tracked.call && (is_new_call || model::is_lock(tracked.kind) || tracked.call->arguments[2] != 0)) {
      const auto& arguments = tracked.call->arguments;
      const auto [lock, added] = locks.try_emplace(
          {static_cast<std::uint64_t>(tracked.call->number), arguments[0], arguments[1], arguments[2]});
      if (added) lock->second = waits::apparent_wait(source, *tracked.call);
      if (tracked.owner != lock->second.owner_namespace_id) {
        tracked.in_place_since = now;
        if (!is_new_call) tracked.passed_over = now;
      }
      tracked.owner = lock->second.owner_namespace_id;
      tracked.kind = lock->second.kind;
      tracked.lock_address = lock->second.lock_address;
    }
    update_readers(source, tracked, now);
    update_time(source, tracked, now);
  }
}

void WaitTracker::update_call(const source::ProcessSource& source, Tracked& tracked, bool ran,
                              base::Clock::time_point now) {
  constexpr std::size_t most_gates = 256;
  if (ran && tracked.call && waits_for_itself(tracked) && gates_.size() < most_gates)
    gates_.insert(tracked.lock_address);
  const bool was_running = !tracked.call;
  const auto call = source.system_call(tracked.sample.id);
  // A restless waiter is often caught awake. It has not got through unless its lock has changed hands.
  if (const Known* known = tracked.knowledge();
      call && call->running && known != nullptr && known->progress_address != 0 &&
      tracked.progress_stood_still &&
      source.read_value<std::uint64_t>(known->progress_address) == tracked.progress) {
    return;
  }
  tracked.call = call;
  tracked.passed_over.reset();
  tracked.bytes_read.reset();
  if (tracked.call && tracked.call->running) tracked.call.reset();
  if (was_running != !tracked.call) tracked.progress.reset();
  if (!tracked.call) {
    tracked.owner = 0;
    return;
  }
  const Place place = place_of(*tracked.call);
  if (std::exchange(tracked.place, place) != place) tracked.in_place_since = now;
  const Known* known = tracked.knowledge();
  if (known == nullptr || known->progress_address == 0) tracked.stuck_since = now;
}

void WaitTracker::update_readers(source::ProcessSource& source, Tracked& tracked,
                                 base::Clock::time_point now) {
  const Known* known = tracked.knowledge();
  if (known == nullptr || known->readers.empty() || source.kernel() == nullptr) return;
  const std::uint64_t bytes = source.kernel()->bytes_read_by(known->readers);
  if (std::exchange(tracked.bytes_read, bytes).value_or(bytes) != bytes) tracked.passed_over = now;
}

void WaitTracker::update_time(const source::ProcessSource& source, Tracked& tracked,
                              base::Clock::time_point now) {
  const Known* known = tracked.knowledge();
  if (!tracked.call || (known != nullptr && known->progress_address != 0)) {
    const auto progress = tracked.call ? source.read_value<std::uint64_t>(known->progress_address)
                                       : source.sleep_count(tracked.sample.id);
    tracked.progress_stood_still = progress && std::exchange(tracked.progress, progress) == progress;
    if (!tracked.progress_stood_still) tracked.stuck_since = now;
  } else if (waits_for_itself(tracked)) {
    // Whether it is a signal or a gate that wakes it, its stack will tell.
    tracked.stuck_since = std::min(tracked.stuck_since, tracked.in_place_since);
  }
}

void WaitTracker::learn(const model::Snapshot& snapshot, base::Clock::time_point now) {
  for (const model::Thread& thread : snapshot.threads) {
    const auto entry = threads_.find(thread.id);
    if (entry == threads_.end() || !entry->second.call || !thread.wait) continue;
    Tracked& tracked = entry->second;
    const model::Wait& wait = *thread.wait;
    // It may have moved on since it was polled.
    const std::uint64_t top =
        thread.frames.empty() ? tracked.call->stack_pointer : thread.frames.front().stack_pointer;
    if (top != tracked.call->stack_pointer) continue;

    const bool for_work =
        wait.kind == model::WaitKind::future || wait.kind == model::WaitKind::child || !wait.pool.empty();
    const bool for_child = !wait.owner_pids.empty() && wait.resource.kind == model::Resource::Kind::pipe;
    const bool may_be_for_disk = wait.kind == model::WaitKind::disk;
    tracked.known =
        Known{.place = tracked.place,
              // A lock that signals events is waited for as a condition variable is.
              .kind = wait.signals_events ? model::WaitKind::condition : wait.kind,
              .idle = thread.idle.value_or(!model::waits_for_lock(thread)),
              .may_matter = model::should_be_short(thread) || wait.writing || for_work || for_child ||
                            may_be_for_disk || wait.needs_all_stacks,
              .for_process = wait.writing || for_child || wait.kind == model::WaitKind::file_lock ||
                             wait.kind == model::WaitKind::child,
              .progress_address = wait.progress_address,
              .readers = wait.writing ? wait.owner_pids : std::vector<int>()};
    if (thread.wait_seconds && has_not_run(thread, tracked.sample.schedstat)) {
      const auto asleep = std::chrono::duration_cast<base::Clock::duration>(
          std::chrono::duration<double>(*thread.wait_seconds));
      tracked.stuck_since = std::min(tracked.stuck_since, now - asleep);
    }
  }
}

std::vector<ThreadTable::Activity> WaitTracker::activities(base::Clock::time_point now) const {
  std::vector<ThreadTable::Activity> activities;
  for (const auto& [id, tracked] : threads_) {
    if (!tracked.call) {
      if (tracked.stuck_since < now) activities.push_back({.id = id, .since = tracked.stuck_since});
      continue;
    }
    // A wait that is too short to have had its stack taken counts if it is for something that no idle thread
    // wants.
    const Known* known = tracked.knowledge();
    const bool plainly_busy = model::is_lock(tracked.kind) || tracked.kind == model::WaitKind::file_lock ||
                              tracked.kind == model::WaitKind::disk;
    if (known != nullptr ? known->idle : !plainly_busy) continue;
    activities.push_back({id, known != nullptr ? known->kind : tracked.kind, tracked.stuck_since,
                          gates_.contains(tracked.lock_address), tracked.passed_over});
  }
  return activities;
}

}  // namespace threadvitals::watch
