#include "ledger/reading.hpp"

#include <algorithm>
#include <cmath>

namespace threadvitals::ledger {
namespace {

std::uint64_t excess(std::uint64_t amount, std::uint64_t over) { return amount > over ? amount - over : 0; }

double sum_in(const Word& word) { return std::isfinite(word.real()) && word.real() > 0 ? word.real() : 0; }

/// A task that a free worker is on its way to is active, not queued: that is also how the pool admits
/// tasks. Returns the position of the first that waits.
std::uint64_t count_thread_pool(const PoolRecord& pool, Counts& counts) {
  const std::uint64_t tail = pool.tail.bits >> position_shift;
  counts.completed = pool.finished.bits;
  const std::uint64_t open = excess(tail + pool.handed_over.bits, counts.completed + counts.dropped);
  counts.active = std::min(open, counts.threads);
  counts.queued = open - counts.active;
  counts.submitted = counts.completed + counts.dropped + open;
  return excess(tail, counts.queued);
}

std::uint64_t count_probe(const PoolRecord& pool, std::span<const WorkerRecord> slots, Counts& counts) {
  std::uint64_t dequeued = counts.dropped;
  std::uint64_t direct = 0;
  for (const WorkerRecord& slot : slots) {
    dequeued += started_from_queue(slot);
    direct += started_directly(slot);
    counts.active += is_busy(slot) ? 1 : 0;
    counts.completed +=
        slot.queued_serial.bits / 2 + slot.direct_serial.bits / 2 + slot.nested_completed.bits;
  }
  const bool reported = pool.reported_queue.bits != none;
  counts.queued = reported ? pool.reported_queue.bits : excess(wrapped_total(pool), dequeued);
  counts.submitted = dequeued + direct + counts.queued;
  // The slots were copied after the pool, and a thread may have joined in between.
  counts.threads = std::max(counts.threads, counts.active);
  counts.largest = std::max(counts.largest, counts.threads);
  return reported ? dequeued + direct + pool.handed_over.bits : dequeued;
}

std::uint64_t age_at(const QueueMarks& queue, std::uint64_t position, std::uint64_t now) {
  const std::span marks(queue.marks, std::min(queue.count.bits, std::size(queue.marks)));
  if (marks.empty()) return 0;
  std::uint64_t time = marks.front().time.bits;
  for (const QueueMark& mark : marks) {
    if (mark.position.bits <= position) time = mark.time.bits;
  }
  return ticks_between(time, now);
}

/// All but `active` count messages.
void count_group(const GroupRecord& group, std::span<const WorkerRecord> slots, std::uint64_t now,
                 Counts& counts) {
  counts.active = std::count_if(slots.begin(), slots.end(), is_busy);
  counts.threads = std::max(counts.threads, counts.active);
  counts.queued = group.queued.bits;
  counts.completed = group.completed.bits;
  counts.submitted = std::max(group.submitted.bits, counts.completed);
  if (counts.queued > 0) counts.oldest_queued_ticks = ticks_between(group.oldest_queued_at.bits, now);
  // The age of a halted key's messages is no sign that the lanes are too few.
  if (group.halted_keys.bits > 0) counts.exhausted_after_ns = 0;
}

void add_to(HistogramReading& total, const Histogram& part) {
  total.sum_ticks += sum_in(part.sum);
  for (std::size_t i = 0; i < bucket_count; ++i) total.counts[i] += part.counts[i].bits;
}

}  // namespace

Counts count(const PoolRecord& pool, std::span<const WorkerRecord> slots, std::uint64_t now) {
  Counts counts{.id = pool.id.bits,
                .kind = PoolKind{pool.kind.bits},
                .state = PoolState{pool.state.bits},
                .threads = pool.threads.bits,
                .largest = pool.largest.bits,
                .core_threads = pool.core_threads.bits,
                .max_threads = pool.max_threads.bits,
                .queue_capacity = pool.queue_capacity.bits,
                .eager = pool.eager.bits,
                .dropped = pool.dropped.bits,
                .rejected = {pool.rejected[0].bits, pool.rejected[1].bits, pool.rejected[2].bits},
                .deaths = {pool.deaths[0].bits, pool.deaths[1].bits, pool.deaths[2].bits},
                .replacements = pool.replacements.bits,
                .stuck_after_ns = pool.stuck_after_ns.bits,
                .exhausted_after_ns = pool.exhausted_after_ns.bits};
  if (counts.kind == PoolKind::group) {
    count_group(pool.group, slots, now, counts);
  } else {
    const std::uint64_t head =
        counts.kind == PoolKind::probe ? count_probe(pool, slots, counts) : count_thread_pool(pool, counts);
    if (counts.queued > 0) {
      const std::uint64_t listed_at = pool.oldest_listed_at.bits;
      counts.oldest_queued_ticks =
          std::max(age_at(pool.queue_marks, head, now), listed_at == 0 ? 0 : ticks_between(listed_at, now));
    }
  }
  counts.failed = std::min(pool.failed.bits, counts.completed);
  counts.expired = std::min(pool.expired.bits, counts.dropped);
  return counts;
}

WorkerReading read_worker(const WorkerRecord& slot, std::uint64_t now) {
  WorkerReading worker{.thread_id = slot.thread_id.bits};
  if (is_busy(slot)) {
    worker.task = TaskReading{.label = slot.label.get(),
                              .ticks = ticks_between(slot.started_at.bits, now),
                              .serial = slot.queued_serial.bits + slot.direct_serial.bits,
                              .exempt = slot.exempt.bits != 0,
                              .context = slot.context.get()};
  }
  return worker;
}

PoolReading read_pool(const PoolRecord& pool, std::span<const WorkerRecord> slots, std::uint64_t now) {
  PoolReading reading{
      .name = pool.name.get(), .counts = count(pool, slots, now), .address = pool.address.bits};
  for (const WorkerRecord& slot : slots) {
    add_to(reading.wait, slot.wait);
    add_to(reading.run, slot.run);
    reading.busy_ticks += sum_in(slot.busy);
    if (slot.occupied.bits == 0) continue;
    const WorkerReading& worker = reading.workers.emplace_back(read_worker(slot, now));
    if (worker.task) reading.busy_ticks += static_cast<double>(worker.task->ticks);
  }
  if (reading.counts.kind == PoolKind::group) reading.group = GroupReading{.numbers = pool.group};
  return reading;
}

KindReading read_kind(const KindRecord& kind) {
  KindReading reading{.name = kind.name.get()};
  add_to(reading.wait, kind.wait);
  add_to(reading.run, kind.run);
  return reading;
}

KeyReading read_key(const KeyRecord& key, std::uint64_t now) {
  KeyReading reading{.key = key.key.get(),
                     .queued = key.queued.bits,
                     .oldest_queued_ticks = ticks_between(key.oldest_queued_at.bits, now)};
  if (key.halted_at.bits != 0) {
    reading.halted_ticks = ticks_between(key.halted_at.bits, now);
    reading.failure = key.failure.get();
  }
  return reading;
}

}  // namespace threadvitals::ledger
