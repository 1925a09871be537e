#include "observer/watch/service_totals.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace threadvitals::watch {
namespace {

constexpr std::chrono::minutes departed_are_listed_for{5};
/// A service whose children make up ever new names must not make ever more series.
constexpr std::size_t most_only_departed = 200;

template <class Count>
Count addend(Count count) {
  return count;
}

/// Rounded up to a power of two near a microsecond, so that sums are exact. Otherwise a sum could fall by its
/// last bit when a process leaves and the order changes, and Prometheus takes any fall for a restart.
double addend(double seconds) {
  constexpr int bits = 20;
  return std::ldexp(std::ceil(std::ldexp(seconds, bits)), -bits);
}

template <class Item, class... Fields>
void add_fields(Item& sum, const Item& item, Fields... fields) {
  ((sum.*fields += addend(item.*fields)), ...);
}

template <class Counts>
void add_counts(Counts& sum, const Counts& counts) {
  std::ranges::transform(sum, counts, sum.begin(), std::plus());
}

void add_histogram(model::DurationHistogram& sum, const model::DurationHistogram& histogram) {
  add_counts(sum.counts, histogram.counts);
  sum.sum_seconds += addend(histogram.sum_seconds);
}

/// Each has its own id for a pool, so the sum's is made from the name.
model::Pool empty_like(const model::Pool& pool) {
  return {.id = std::hash<std::string>()(pool.name),
          .name = pool.name,
          .kind = pool.kind,
          .state = model::PoolState::terminated,
          .queue_capacity = 0};
}

/// False for another pool that has taken its place, as after an exec.
bool carries_on(const model::Pool& before, const model::Pool& after) {
  return before.id == after.id && before.submitted <= after.submitted;
}

void add_counters(model::Pool& sum, const model::Pool& pool) {
  using model::Pool, model::Rejections, model::WorkerDeaths;
  add_fields(sum, pool, &Pool::submitted, &Pool::completed, &Pool::failed, &Pool::dropped, &Pool::expired,
             &Pool::replacements, &Pool::busy_seconds, &Pool::saturated_seconds);
  add_fields(sum.rejected, pool.rejected, &Rejections::exhausted, &Rejections::shutdown,
             &Rejections::spawn_failed);
  add_fields(sum.deaths, pool.deaths, &WorkerDeaths::exception, &WorkerDeaths::thread_exit,
             &WorkerDeaths::vanished);
  add_histogram(sum.wait, pool.wait);
  add_histogram(sum.run, pool.run);
  for (const model::TaskKind& kind : pool.kinds) {
    auto same = std::ranges::find(sum.kinds, kind.name, &model::TaskKind::name);
    if (same == sum.kinds.end()) same = sum.kinds.insert(same, {.name = kind.name});
    add_histogram(same->wait, kind.wait);
    add_histogram(same->run, kind.run);
  }
  if (!pool.group) return;
  if (!sum.group) sum.group = model::Group();
  add_fields(*sum.group, *pool.group, &model::Group::failed_batches, &model::Group::batch_sum);
  add_counts(sum.group->batch_counts, pool.group->batch_counts);
}

void add_gauges(model::Pool& sum, const model::Pool& pool) {
  using model::Pool, model::Group;
  add_fields(sum, pool, &Pool::threads, &Pool::active, &Pool::largest, &Pool::core_threads,
             &Pool::max_threads, &Pool::queued, &Pool::stuck_tasks);
  for (const auto age :
       {&Pool::stuck_after_seconds, &Pool::oldest_queued_seconds, &Pool::oldest_running_seconds})
    sum.*age = std::max(sum.*age, pool.*age);
  sum.state = std::min(sum.state, pool.state);
  sum.queue_capacity = sum.queue_capacity && pool.queue_capacity
                           ? std::optional(*sum.queue_capacity + *pool.queue_capacity)
                           : std::nullopt;
  sum.can_grow = sum.can_grow || pool.can_grow;
  sum.backlogged = sum.backlogged || pool.backlogged;
  sum.workers.insert(sum.workers.end(), pool.workers.begin(), pool.workers.end());
  if (!sum.group || !pool.group) return;
  add_fields(*sum.group, *pool.group, &Group::keys, &Group::halted_keys, &Group::in_handlers,
             &Group::stalled_producers);
  sum.group->key_capacity = pool.group->key_capacity;
  std::ranges::copy(pool.group->deepest_keys, std::back_inserter(sum.group->deepest_keys));
}

void note_departure(model::Pool& /*counters*/, const model::Pool& /*last*/) {}

model::ThreadGroup empty_like(const model::ThreadGroup& group) { return {.name = group.name}; }

bool carries_on(const model::ThreadGroup& before, const model::ThreadGroup& after) {
  return before.context_switches <= after.context_switches;
}

void add_counters(model::ThreadGroup& sum, const model::ThreadGroup& group) {
  using model::ThreadGroup;
  add_fields(sum, group, &ThreadGroup::cpu_seconds, &ThreadGroup::runqueue_wait_seconds,
             &ThreadGroup::context_switches, &ThreadGroup::started, &ThreadGroup::exited);
}

void add_gauges(model::ThreadGroup& sum, const model::ThreadGroup& group) {
  using model::ThreadGroup;
  add_fields(sum, group, &ThreadGroup::running, &ThreadGroup::sleeping, &ThreadGroup::uninterruptible,
             &ThreadGroup::stopped);
  for (const auto& [kind, count] : group.waiting) sum.waiting[kind] += count;
  sum.longest_lock_wait_seconds = std::max(sum.longest_lock_wait_seconds, group.longest_lock_wait_seconds);
}

void note_departure(model::ThreadGroup& counters, const model::ThreadGroup& last) {
  counters.exited += last.running + last.sleeping + last.uninterruptible + last.stopped;
}

}  // namespace

template <class Item>
void ServiceTotals<Item>::update(pid_t pid, std::vector<Item> items, base::Clock::time_point now) {
  std::ranges::sort(items, {}, &Item::name);
  std::vector<Item>& latest = latest_[pid];
  for (const Item& before : latest) {
    const auto after = std::ranges::lower_bound(items, before.name, {}, &Item::name);
    if (after != items.end() && after->name == before.name && carries_on(before, *after)) continue;
    Departed& departed = departed_.try_emplace(before.name, Departed{empty_like(before)}).first->second;
    add_counters(departed.counters, before);
    note_departure(departed.counters, before);
    departed.last_seen = now;
  }
  latest = std::move(items);
}

template <class Item>
void ServiceTotals<Item>::remove(pid_t pid, base::Clock::time_point now) {
  update(pid, {}, now);
  latest_.erase(pid);
  // Nobody may be asking for the sum, which is what forgets.
  if (departed_.size() > most_only_departed) sum(now);
}

template <class Item>
std::vector<Item> ServiceTotals<Item>::sum(base::Clock::time_point now) {
  std::map<std::string, Item> sums;
  for (const auto& [pid, items] : latest_) {
    for (const Item& item : items) {
      Item& sum = sums.try_emplace(item.name, empty_like(item)).first->second;
      add_counters(sum, item);
      add_gauges(sum, item);
    }
  }
  std::size_t only_departed = 0;
  for (auto entry = departed_.begin(); entry != departed_.end();) {
    auto& [counters, last_seen] = entry->second;
    if (sums.contains(entry->first)) {
      last_seen = now;
    } else if (now - last_seen >= departed_are_listed_for || ++only_departed > most_only_departed) {
      entry = departed_.erase(entry);
      continue;
    }
    add_counters(sums.try_emplace(entry->first, empty_like(counters)).first->second, counters);
    ++entry;
  }
  std::vector<Item> all;
  all.reserve(sums.size());
  for (auto& [name, sum] : sums) all.push_back(std::move(sum));
  return all;
}

template class ServiceTotals<model::Pool>;
template class ServiceTotals<model::ThreadGroup>;

}  // namespace threadvitals::watch
