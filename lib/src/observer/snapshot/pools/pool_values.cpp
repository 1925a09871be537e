#include "observer/snapshot/pools/pool_values.hpp"

#include <utf8/unchecked.h>

#include <algorithm>
#include <climits>
#include <functional>
#include <iterator>
#include <tuple>

namespace threadvitals::snapshot {
namespace {

static_assert(model::duration_bounds == ledger::bucket_bounds);
static_assert(model::batch_bounds.size() + 1 == ledger::batch_bucket_count);

model::Time time_of(std::uint64_t unix_ns) {
  return model::Time(std::chrono::nanoseconds(std::min<std::uint64_t>(unix_ns, LLONG_MAX / 2)));
}

model::Worker worker_of(const ledger::WorkerReading& reading, const ledger::Clock& clock) {
  model::Worker worker{.namespace_thread_id =
                           reading.thread_id <= INT_MAX ? static_cast<int>(reading.thread_id) : 0};
  if (reading.task) {
    worker.task = {.label = reading.task->label,
                   .seconds = clock.seconds(static_cast<double>(reading.task->ticks)),
                   .serial = reading.task->serial,
                   .exempt = reading.task->exempt,
                   .context = reading.task->context};
  }
  return worker;
}

model::DurationHistogram histogram_of(const ledger::HistogramReading& reading, const ledger::Clock& clock) {
  return {reading.counts, clock.seconds(reading.sum_ticks)};
}

/// Kinds that differ only in invalid bytes would be one series twice, so they are added up.
std::vector<model::TaskKind> kinds_of(const std::vector<ledger::KindReading>& readings,
                                      const ledger::Clock& clock) {
  const auto add = [&](model::DurationHistogram& total, const ledger::HistogramReading& part) {
    std::ranges::transform(total.counts, part.counts, total.counts.begin(), std::plus());
    total.sum_seconds += clock.seconds(part.sum_ticks);
  };
  std::vector<model::TaskKind> kinds;
  for (const ledger::KindReading& reading : readings) {
    const std::string name = label_for(reading.name);
    auto kind = std::ranges::find(kinds, name, &model::TaskKind::name);
    if (kind == kinds.end()) kind = kinds.insert(kind, {.name = name});
    add(kind->wait, reading.wait);
    add(kind->run, reading.run);
  }
  return kinds;
}

std::vector<model::Key> deepest_of(std::vector<ledger::KeyReading> readings, const ledger::Clock& clock) {
  constexpr std::size_t most_of_each = 10;
  std::sort(readings.begin(), readings.end(), [](const auto& a, const auto& b) {
    return std::tie(a.queued, a.oldest_queued_ticks) > std::tie(b.queued, b.oldest_queued_ticks);
  });
  std::vector<model::Key> keys;
  std::size_t halted = 0;
  std::size_t others = 0;
  for (ledger::KeyReading& reading : readings) {
    if (++(reading.halted_ticks ? halted : others) > most_of_each) continue;
    keys.push_back({.name = std::move(reading.key),
                    .queued = reading.queued,
                    .oldest_queued_seconds = clock.seconds_between(0, reading.oldest_queued_ticks),
                    .failure = std::move(reading.failure)});
    if (reading.halted_ticks) keys.back().halted_seconds = clock.seconds_between(0, *reading.halted_ticks);
  }
  return keys;
}

model::Group group_of(const ledger::GroupReading& reading, const ledger::Clock& clock) {
  const ledger::GroupRecord& numbers = reading.numbers;
  model::Group group{.keys = numbers.keys.bits,
                     .halted_keys = numbers.halted_keys.bits,
                     .in_handlers = numbers.in_handlers.bits,
                     .stalled_producers = numbers.stalled_producers.bits,
                     .failed_batches = numbers.failed_batches.bits,
                     .batch_sum = numbers.batch_sum.bits,
                     .deepest_keys = deepest_of(reading.keys, clock)};
  if (numbers.key_capacity.bits != ledger::none) group.key_capacity = numbers.key_capacity.bits;
  for (std::size_t i = 0; i < group.batch_counts.size(); ++i)
    group.batch_counts[i] = numbers.batch_counts[i].bits;
  return group;
}

bool would_grow(const ledger::Counts& counts) {
  if (counts.state != ledger::PoolState::running || counts.kind == ledger::PoolKind::group) return false;
  // A probe with no known limit has reached it once tasks wait.
  if (counts.max_threads == 0) return counts.queued == 0;
  if (counts.threads >= counts.max_threads) return false;
  return counts.kind != ledger::PoolKind::thread_pool || counts.eager != 0 ||
         counts.threads < std::max<std::uint64_t>(counts.core_threads, 1) ||
         counts.queued >= counts.queue_capacity;
}

}  // namespace

std::string label_for(std::string_view pool_name) {
  std::string label;
  utf8::unchecked::replace_invalid(pool_name.begin(), pool_name.end(), std::back_inserter(label));
  return label.empty() ? "pool" : label;
}

model::Pool pool_of(const ledger::PoolReading& reading, const ledger::Clock& clock) {
  const ledger::Counts& counts = reading.counts;
  model::Pool pool{.id = counts.id,
                   .name = label_for(reading.name),
                   .kind = static_cast<model::PoolKind>(counts.kind),
                   .state = static_cast<model::PoolState>(counts.state),
                   .threads = counts.threads,
                   .active = counts.active,
                   .largest = counts.largest,
                   .core_threads = counts.core_threads,
                   .max_threads = counts.max_threads,
                   .queued = counts.queued,
                   .can_grow = would_grow(counts),
                   .submitted = counts.submitted,
                   .completed = counts.completed,
                   .failed = counts.failed,
                   .dropped = counts.dropped,
                   .expired = counts.expired,
                   .rejected = {counts.rejected[0], counts.rejected[1], counts.rejected[2]},
                   .deaths = {counts.deaths[0], counts.deaths[1], counts.deaths[2]},
                   .replacements = counts.replacements,
                   .stuck_after_seconds = static_cast<double>(counts.stuck_after_ns) / 1e9,
                   .oldest_queued_seconds = clock.seconds(static_cast<double>(counts.oldest_queued_ticks)),
                   .busy_seconds = clock.seconds(reading.busy_ticks),
                   .wait = histogram_of(reading.wait, clock),
                   .run = histogram_of(reading.run, clock),
                   .kinds = kinds_of(reading.kinds, clock),
                   .record_address = reading.address};
  if (counts.queue_capacity != ledger::none) pool.queue_capacity = counts.queue_capacity;
  if (reading.group) pool.group = group_of(*reading.group, clock);
  pool.workers.reserve(reading.workers.size());
  for (const ledger::WorkerReading& worker : reading.workers) {
    const model::Worker& added = pool.workers.emplace_back(worker_of(worker, clock));
    if (!added.task) continue;
    pool.oldest_running_seconds = std::max(pool.oldest_running_seconds, added.task->seconds);
    if (model::is_stuck(pool, added)) ++pool.stuck_tasks;
  }
  return pool;
}

model::Exhaustion exhaustion_of(const ledger::ExhaustionEvent& event, const ledger::Clock& clock) {
  return {.time = time_of(event.unix_ns),
          .trigger = static_cast<model::Exhaustion::Trigger>(event.trigger),
          .pool = pool_of({.name = event.pool, .counts = event.counts, .workers = event.workers}, clock)};
}

model::WorkerDeath death_of(const ledger::DeathEvent& event, const ledger::Clock& clock) {
  model::Worker worker = worker_of(event.worker, clock);
  return {.time = time_of(event.unix_ns),
          .cause = static_cast<model::WorkerDeath::Cause>(event.cause),
          .pool_id = event.pool_id,
          .pool = label_for(event.pool),
          .namespace_thread_id = worker.namespace_thread_id,
          .task = std::move(worker.task),
          .exception_type = event.exception_type,
          .exception_message = event.exception_message};
}

bool has_old_queue(const ledger::Counts& counts, const ledger::Clock& clock) {
  const double limit = static_cast<double>(counts.exhausted_after_ns) / 1e9;
  return limit > 0 && clock.seconds(static_cast<double>(counts.oldest_queued_ticks)) >= limit;
}

bool is_saturated(const model::Pool& pool) {
  // A probe also counts a thread that ran one task in passing, such as a caller of `io_context::poll`.
  const auto workers = pool.max_threads > 0 ? std::min(pool.threads, pool.max_threads) : pool.threads;
  return pool.active > 0 && pool.active >= workers && !pool.can_grow;
}

model::Pool busy_part_of(model::Pool pool) {
  pool.wait = pool.run = {};
  pool.kinds.clear();
  std::erase_if(pool.workers, [](const model::Worker& worker) { return !worker.task; });
  return pool;
}

}  // namespace threadvitals::snapshot
