#include "observer/watch/sampler.hpp"

#include <unistd.h>

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include "observer/classify/role.hpp"
#include "observer/model/lookup.hpp"

namespace threadvitals::watch {
namespace {

/// Stacks are taken in batches, which bound the memory that it takes.
constexpr std::size_t sampled_at_once = 512;
/// The watch loop has other work. Threads that are left over keep their last sample for now.
constexpr std::chrono::milliseconds longest_sampling{200};
/// A wait that is shorter than this is no hiccup.
constexpr std::chrono::milliseconds lasting_wait{500};
/// The end of a wait that has lasted this long is left for the next sweep to see, unless it is for a lock.
constexpr std::chrono::seconds settled_wait{10};
/// A long wait is often made of timed ones, and signals wake a waiter too.
constexpr double most_wakeups_a_second = 5;

std::vector<int> held_up_by_locks(const WaitTracker& tracker) {
  std::vector<int> ids;
  for (const auto& [id, tracked] : tracker.threads()) {
    if (tracked.call && model::is_lock(tracked.kind) && tracked.sample.quiet >= lasting_wait)
      ids.push_back(id);
  }
  return ids;
}

}  // namespace

bool Sampler::can_afford(const WaitTracker& tracker, base::Clock::time_point now) {
  credit_ = std::min(most_credit, credit_ + Seconds(now - last_call_.value_or(now)) * cpu_share_);
  last_call_ = now;
  return credit_ > (held_up_by_locks(tracker) != held_up_ ? -most_credit : Seconds(0));
}

void Sampler::sample(const WaitTracker& tracker, bool swept, base::Clock::time_point now) {
  history::Store& store = process_.history();
  is_up_to_date_ = false;
  if (!store.takes_samples() || tracker.threads().empty()) return;
  const base::CpuStopwatch stopwatch;
  if (!can_afford(tracker, now)) return store.skip(now);
  const bool is_free = !knows_all_ && first_rounds_++ < most_first_rounds;
  std::exception_ptr failure;
  try {
    take_all(tracker, swept, now);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  // A failure is paid for too, since it may come back every second.
  if (!is_free) credit_ -= stopwatch.elapsed();
  if (failure) std::rethrow_exception(failure);
}

void Sampler::take_all(const WaitTracker& tracker, bool swept, base::Clock::time_point now) {
  const base::CpuStopwatch stopwatch;
  const auto source = process_.open_source();
  std::erase_if(seen_, [&](const auto& one) { return !tracker.threads().contains(one.first); });
  in_hosts_locks_ = observers_in_hosts_locks(tracker);
  const std::vector<int> ids = choose(tracker, *source, swept, now);
  std::span<const int> rest(ids);
  while (!rest.empty() && stopwatch.elapsed() < longest_sampling) {
    const auto some = rest.first(std::min(rest.size(), sampled_at_once));
    // A dump is being taken, which may last long.
    if (!take(some, tracker, *source, now)) return process_.history().skip(now);
    rest = rest.subspan(some.size());
  }
  knows_all_ = knows_all_ || std::ranges::all_of(rest, [&](int id) { return seen_.contains(id); });
  if (!rest.empty()) facts_.problem = "more threads have run than can be sampled in a second";
  held_up_ = held_up_by_locks(tracker);
  publish(now);
  is_up_to_date_ = rest.empty();
}

/// An observer's threads also run the host's callbacks, and can then hold up its threads or be held up by
/// them.
std::set<int> Sampler::observers_in_hosts_locks(const WaitTracker& tracker) const {
  const auto is_left_out = [&](int id) {
    const auto seen = seen_.find(id);
    return seen != seen_.end() && (!seen->second.entry.state || in_hosts_locks_.contains(id));
  };
  std::set<int> found;
  for (const auto& [id, seen] : seen_) {
    if (!is_left_out(id) || !tracker.threads().contains(id)) continue;
    const WaitTracker::Tracked& observer = tracker.threads().at(id);
    for (const auto& [other_id, other] : tracker.threads()) {
      const auto waits_for = [](const WaitTracker::Tracked& waiter, const WaitTracker::Tracked& holder) {
        return waiter.call && model::is_lock(waiter.kind) && waiter.owner == holder.sample.namespace_id;
      };
      if ((waits_for(other, observer) || waits_for(observer, other)) && !is_left_out(other_id))
        found.insert(id);
    }
  }
  return found;
}

/// The threads whose last sample no longer holds: first those that have none, then the longest unseen.
std::vector<int> Sampler::choose(const WaitTracker& tracker, const source::ProcessSource& source, bool swept,
                                 base::Clock::time_point now) {
  std::vector<int> ids;
  for (const auto& [id, tracked] : tracker.threads()) {
    const auto found = seen_.find(id);
    if (found == seen_.end()) {
      ids.push_back(id);
      continue;
    }
    Seen& seen = found->second;
    if (!seen.entry.state) {
      if (in_hosts_locks_.contains(id)) ids.push_back(id);
      continue;
    }
    const history::State& state = *seen.entry.state;
    bool moved = state.is_running() || tracked.sample.schedstat.run_count != seen.run_count;
    const bool may_end_soon = !state.may_be_idle() && (state.is_at_lock() || now - seen.time < settled_wait);
    // Between sweeps the tracker's count may be older than ours.
    if (!swept && !state.is_running() && (moved || seen.active || may_end_soon)) {
      const auto counts = source.run_counts(id);
      moved = !counts || counts->run_count != seen.run_count;
    }
    if (moved || (state.is_at_lock() && tracked.owner != seen.tracked_owner)) {
      ids.push_back(id);
    } else {
      seen.entry.lasting = !state.cause.empty();
      seen.active = seen.active && !swept;
    }
  }
  add_dependents(tracker, ids);
  if (ids.size() > sampled_at_once) {
    std::ranges::stable_sort(ids, {}, [&](int id) {
      const auto found = seen_.find(id);
      return found != seen_.end() ? found->second.time : base::Clock::time_point::min();
    });
  }
  return ids;
}

/// Adds the threads that have not run, but whose waits may now be read otherwise. `ids` stay in order.
void Sampler::add_dependents(const WaitTracker& tracker, std::vector<int>& ids) const {
  std::vector<int> followers;
  bool needs_all = false;
  for (const auto& [id, seen] : seen_) {
    if (!seen.entry.state || !seen.entry.state->is_at_lock() || std::ranges::binary_search(ids, id)) continue;
    const model::Activity& activity = seen.entry.state->activity;
    // It is idle only for as long as the holder is.
    if (activity.idle && std::ranges::binary_search(ids, activity.owner_id)) followers.push_back(id);
    needs_all = needs_all || (!activity.idle && activity.owner_id == 0 && !seen.searched);
  }
  if (needs_all && tracker.threads().size() <= sampled_at_once) {
    ids.clear();
    for (const auto& [id, tracked] : tracker.threads()) ids.push_back(id);
  } else {
    std::ranges::inplace_merge(ids, ids.insert(ids.end(), followers.begin(), followers.end()));
  }
}

bool Sampler::take(std::span<const int> ids, const WaitTracker& tracker, const source::ProcessSource& source,
                   base::Clock::time_point now) {
  const bool all = ids.size() == tracker.threads().size();
  auto snapshot = process_.take_sample(all ? std::vector<int>() : std::vector(ids.begin(), ids.end()), now);
  if (!snapshot) return false;
  facts_.host = snapshot->host;
  facts_.problem = snapshot->unchecked;

  std::set<int> taken;
  for (const model::Thread& thread : snapshot->threads) taken.insert(thread.id);
  for (const int id : ids) {
    if (!taken.contains(id)) seen_.erase(id);
  }
  add_unmoved_holders(*snapshot);
  classify::mark_idle_threads(*snapshot);
  for (const model::Thread& thread : snapshot->threads) {
    const auto tracked = tracker.threads().find(thread.id);
    if (!taken.contains(thread.id) || tracked == tracker.threads().end()) continue;
    note(*snapshot, thread, tracked->second, source, now);
    seen_[thread.id].searched = all;
  }
  return true;
}

/// Whether a wait for a lock is idle depends on what the holder does, which may not have run for long.
void Sampler::add_unmoved_holders(model::Snapshot& snapshot) const {
  std::set<int> holders;
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.wait && model::is_lock(thread.wait->kind)) holders.insert(thread.wait->owner_id);
  }
  if (holders.empty()) return;
  history::Expander expander(snapshot);
  std::vector<model::Thread> added;
  std::set<const history::State*> idle_states;
  for (const auto& [id, seen] : seen_) {
    const history::State* state = seen.entry.state.get();
    if (state == nullptr || model::thread_with_id(snapshot, id) != nullptr) continue;
    // Any idle thread may hold a lock that records no owner. One of each sort is enough.
    if (holders.contains(id) ||
        (holders.contains(0) && state->may_be_idle() && idle_states.insert(state).second))
      added.push_back(expander.thread(seen.entry));
  }
  std::ranges::move(added, std::back_inserter(snapshot.threads));
  std::ranges::sort(snapshot.threads, {}, &model::Thread::id);
}

void Sampler::note(const model::Snapshot& snapshot, const model::Thread& thread,
                   const WaitTracker::Tracked& tracked, const source::ProcessSource& source,
                   base::Clock::time_point now) {
  // An observer's threads wake every second, so an idle process would never be free to sample.
  const bool is_observer = thread.name.starts_with("tv-") && thread.pool.empty() &&
                           !in_hosts_locks_.contains(thread.id) &&
                           (snapshot.pid == ::getpid() || model::is_observer_at_rest(snapshot, thread));
  Seen next{.run_count = thread.run_count, .tracked_owner = tracked.owner, .time = now};
  if (!is_observer && thread.kernel_state != model::KernelState::zombie)
    next.entry = process_.history().states()->entry_of(snapshot, thread);
  Seen& seen = seen_[thread.id];
  if (const auto& state = next.entry.state) {
    // A worker that is found in the same place for another task has got through in between.
    const bool has_new_task = thread.task && Seconds(thread.task_seconds) < now - seen.time;
    const bool as_before = seen.entry.state && seen.entry.state->cause == state->cause && !has_new_task;
    if (state->is_running()) {
      next.sleeps = source.sleep_count(thread.id);
      next.entry.lasting = as_before && next.sleeps && next.sleeps == seen.sleeps;
    } else if (!state->cause.empty()) {
      const auto wakeups = static_cast<double>(thread.run_count - seen.run_count);
      next.entry.lasting =
          (as_before && wakeups <= most_wakeups_a_second * Seconds(now - seen.time).count()) ||
          (tracked.sample.quiet >= lasting_wait && has_not_run(thread, tracked.sample.schedstat));
    }
    next.active = seen.entry.state && thread.run_count != seen.run_count;
  }
  seen = std::move(next);
}

void Sampler::publish(base::Clock::time_point now) {
  history::Store& store = process_.history();
  for (const auto& [id, seen] : seen_) {
    if (!seen.entry.state || !seen.entry.state->contends()) continue;
    const auto holder = seen_.find(seen.entry.state->activity.owner_id);
    if (holder == seen_.end()) continue;
    auto& state = holder->second.entry.state;
    if (state && state->activity.idle) state = store.states()->as_holder(*state);
  }
  std::vector<history::Entry> threads;
  threads.reserve(seen_.size());
  for (const auto& [id, seen] : seen_) {
    if (seen.entry.state) threads.push_back(seen.entry);
  }
  // After the stacks, so that none is shown to an owner that the process had only before them.
  facts_.owner = process_.owner();
  facts_.pid = process_.pid();
  store.add(std::move(threads), facts_, now);
  store.trim(process_.history_bytes(), now);
}

}  // namespace threadvitals::watch
