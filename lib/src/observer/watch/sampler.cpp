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
/// The end of a wait that has lasted this long is left for the next sweep to see, unless it is for a lock.
constexpr std::chrono::seconds settled_wait{10};
/// A long wait is often made of timed ones, and signals wake a waiter too.
constexpr double most_wakeups_a_second = 5;

/// Null if it has no sample, or is left out.
const history::State* last_state_of(const ThreadRecord* thread) {
  return thread != nullptr && thread->sample ? thread->sample->entry.state.get() : nullptr;
}

std::vector<int> held_up_by_locks(const ThreadTable& table) {
  std::vector<int> ids;
  for (const auto& thread : table.threads()) {
    if (thread->wait.is_at_lock() && thread->wait.quiet() >= lasting_wait) ids.push_back(thread->id);
  }
  return ids;
}

/// An observer's threads also run the host's callbacks, and can then hold up its threads or be held up by
/// them.
void mark_observers_in_hosts_locks(const ThreadTable& table) {
  const auto is_observer = [](const auto& thread) {
    return thread->sample && (!thread->sample->entry.state || thread->in_hosts_locks);
  };
  const auto waits_for = [](const WaitState& waiter, const WaitState& holder) {
    return waiter.is_at_lock() && waiter.owner == holder.namespace_id;
  };
  for (const auto& observer : table.threads()) {
    observer->in_hosts_locks =
        is_observer(observer) && std::ranges::any_of(table.threads(), [&](const auto& other) {
          return (waits_for(other->wait, observer->wait) || waits_for(observer->wait, other->wait)) &&
                 !is_observer(other);
        });
  }
}

/// `source` is null just after a sweep, whose counts are fresh.
bool is_sample_outdated(ThreadRecord& thread, const source::ProcessSource* source,
                        base::Clock::time_point now) {
  if (!thread.sample) return true;
  LastSample& last = *thread.sample;
  if (!last.entry.state) return thread.in_hosts_locks;
  const history::State& state = *last.entry.state;
  bool moved = state.is_running() || thread.wait.counts.run_count != last.run_count;
  const bool may_end_soon = !state.may_be_idle() && (state.is_at_lock() || now - last.time < settled_wait);
  if (source != nullptr && !state.is_running() && (moved || last.active || may_end_soon)) {
    const auto counts = source->run_counts(thread.id);
    moved = !counts || counts->run_count != last.run_count;
  }
  if (moved || (state.is_at_lock() && thread.wait.owner != last.owner)) return true;
  last.entry.lasting = !state.cause.empty();
  last.active = last.active && source != nullptr;
  return false;
}

/// The threads whose last sample no longer holds: first those that have none, then the longest unseen.
std::vector<int> threads_to_sample(const ThreadTable& table, const source::ProcessSource* source,
                                   base::Clock::time_point now) {
  std::vector<int> ids;
  for (const auto& thread : table.threads()) {
    if (is_sample_outdated(*thread, source, now)) ids.push_back(thread->id);
  }
  // Some have not run, but their waits may now be read otherwise.
  std::vector<int> followers;
  bool needs_all = false;
  for (const auto& thread : table.threads()) {
    const history::State* state = last_state_of(thread.get());
    if (state == nullptr || !state->is_at_lock() || std::ranges::binary_search(ids, thread->id)) continue;
    const model::Activity& activity = state->activity;
    // It is idle only for as long as the holder is.
    if (activity.idle && std::ranges::binary_search(ids, activity.owner_id)) followers.push_back(thread->id);
    needs_all = needs_all || (!activity.idle && activity.owner_id == 0 && !thread->sample->searched);
  }
  if (needs_all && table.threads().size() <= sampled_at_once) {
    ids.clear();
    for (const auto& thread : table.threads()) ids.push_back(thread->id);
  } else {
    std::ranges::inplace_merge(ids, ids.insert(ids.end(), followers.begin(), followers.end()));
  }
  if (ids.size() > sampled_at_once) {
    std::ranges::stable_sort(ids, {}, [&](int id) {
      const auto& last = table.find(id)->sample;
      return last ? last->time : base::Clock::time_point::min();
    });
  }
  return ids;
}

/// Whether a wait for a lock is idle depends on what the holder does, which may not have run for long.
void add_unmoved_holders(const ThreadTable& table, model::Snapshot& snapshot) {
  std::set<int> holders;
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.wait && model::is_lock(thread.wait->kind)) holders.insert(thread.wait->owner_id);
  }
  if (holders.empty()) return;
  history::Expander expander(snapshot);
  std::vector<model::Thread> added;
  std::set<const history::State*> idle_states;
  for (const auto& thread : table.threads()) {
    const history::State* state = last_state_of(thread.get());
    if (state == nullptr || model::thread_with_id(snapshot, thread->id) != nullptr) continue;
    // Any idle thread may hold a lock that records no owner. One of each sort is enough.
    if (holders.contains(thread->id) ||
        (holders.contains(0) && state->may_be_idle() && idle_states.insert(state).second))
      added.push_back(expander.thread(thread->sample->entry));
  }
  std::ranges::move(added, std::back_inserter(snapshot.threads));
  std::ranges::sort(snapshot.threads, {}, &model::Thread::id);
}

}  // namespace

void Sampler::sample(const ThreadTable& table, bool swept, base::Clock::time_point now) {
  history::Store& store = process_.history();
  is_up_to_date_ = false;
  if (!store.takes_samples() || table.threads().empty()) return;
  const base::CpuStopwatch stopwatch;
  credit_ = std::min(most_credit, credit_ + Seconds(now - last_call_.value_or(now)) * cpu_share_);
  last_call_ = now;
  if (credit_ <= (held_up_by_locks(table) != held_up_ ? -most_credit : Seconds(0))) return store.skip(now);
  const bool is_free = !knows_all_ && first_rounds_++ < most_first_rounds;
  std::exception_ptr failure;
  try {
    take_all(table, swept, now);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  // A failure is paid for too, since it may come back every second.
  if (!is_free) credit_ -= stopwatch.elapsed();
  if (failure) std::rethrow_exception(failure);
}

void Sampler::take_all(const ThreadTable& table, bool swept, base::Clock::time_point now) {
  const base::CpuStopwatch stopwatch;
  mark_observers_in_hosts_locks(table);
  auto source = swept ? nullptr : process_.open_source();
  const std::vector<int> ids = threads_to_sample(table, source.get(), now);
  if (!ids.empty() && !source) source = process_.open_source();
  std::span<const int> rest(ids);
  while (!rest.empty() && stopwatch.elapsed() < longest_sampling) {
    const auto some = rest.first(std::min(rest.size(), sampled_at_once));
    // A dump is being taken, which may last long.
    if (!take(some, table, *source, now)) return process_.history().skip(now);
    rest = rest.subspan(some.size());
  }
  knows_all_ =
      knows_all_ || std::ranges::all_of(rest, [&](int id) { return table.find(id)->sample.has_value(); });
  if (!rest.empty()) facts_.problem = "more threads have run than can be sampled in a second";
  is_up_to_date_ = rest.empty();
  held_up_ = held_up_by_locks(table);
  publish(table, now);
}

bool Sampler::take(std::span<const int> ids, const ThreadTable& table, const source::ProcessSource& source,
                   base::Clock::time_point now) {
  const bool all = ids.size() == table.threads().size();
  auto snapshot = process_.take_sample(all ? std::vector<int>() : std::vector(ids.begin(), ids.end()), now);
  if (!snapshot) return false;
  facts_.host = snapshot->host;
  // A runtime's own locks are not what the history shows.
  facts_.problem = snapshot->locks_readable || !snapshot->stacks_readable ? snapshot->unchecked : "";
  // After the stacks, so that none is shown to an owner that the process had only before them.
  facts_.owner = process_.owner();

  std::set<int> taken;
  for (const model::Thread& thread : snapshot->threads) taken.insert(thread.id);
  for (const int id : ids) {
    if (!taken.contains(id)) table.find(id)->sample.reset();
  }
  add_unmoved_holders(table, *snapshot);
  classify::mark_idle_threads(*snapshot);
  for (const model::Thread& thread : snapshot->threads) {
    ThreadRecord* record = taken.contains(thread.id) ? table.find(thread.id) : nullptr;
    if (record == nullptr) continue;
    note(*snapshot, thread, *record, source, now);
    record->sample->searched = all;
  }
  return true;
}

void Sampler::note(const model::Snapshot& snapshot, const model::Thread& thread, ThreadRecord& record,
                   const source::ProcessSource& source, base::Clock::time_point now) const {
  // An observer's threads wake every second, so an idle process would never be free to sample.
  const bool is_observer = thread.name.starts_with("tv-") && thread.pool.empty() && !record.in_hosts_locks &&
                           (snapshot.pid == ::getpid() || model::is_observer_at_rest(snapshot, thread));
  const LastSample last = record.sample.value_or(LastSample());
  LastSample next{.run_count = thread.run_count, .owner = record.wait.owner, .time = now};
  if (!is_observer && thread.kernel_state != model::KernelState::zombie)
    next.entry = process_.history().states()->entry_of(snapshot, thread);
  if (const auto& state = next.entry.state) {
    // A worker that is found in the same place for another task, or on another connection, has got through in
    // between.
    const bool has_new_task =
        (thread.task && Seconds(thread.task_seconds) < now - last.time) ||
        (last.entry.state && last.entry.state->activity.resource != state->activity.resource);
    const bool as_before = last.entry.state && last.entry.state->cause == state->cause && !has_new_task;
    if (state->is_running()) {
      next.sleeps = source.sleep_count(thread.id);
      next.entry.lasting = as_before && next.sleeps && next.sleeps == last.sleeps;
    } else if (!state->cause.empty()) {
      const auto wakeups = static_cast<double>(thread.run_count - last.run_count);
      next.entry.lasting =
          (as_before && wakeups <= most_wakeups_a_second * Seconds(now - last.time).count()) ||
          (record.wait.quiet() >= lasting_wait && has_not_run(thread, record.wait.counts));
    }
    next.active = last.entry.state && thread.run_count != last.run_count;
  }
  record.sample = std::move(next);
}

void Sampler::publish(const ThreadTable& table, base::Clock::time_point now) {
  history::Store& store = process_.history();
  for (const auto& thread : table.threads()) {
    const history::State* waiter = last_state_of(thread.get());
    ThreadRecord* holder =
        waiter != nullptr && waiter->contends() ? table.find(waiter->activity.owner_id) : nullptr;
    if (const history::State* state = last_state_of(holder); state != nullptr && state->activity.idle)
      holder->sample->entry.state = store.states()->as_holder(*state);
  }
  std::vector<history::Entry> threads;
  threads.reserve(table.threads().size());
  for (const auto& thread : table.threads()) {
    if (last_state_of(thread.get()) != nullptr) threads.push_back(thread->sample->entry);
  }
  facts_.pid = process_.pid();
  store.add(std::move(threads), facts_, now);
  store.trim(process_.history_bytes(), now);
}

}  // namespace threadvitals::watch
