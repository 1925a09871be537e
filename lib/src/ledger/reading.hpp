// What a pool's records mean: the one calculation behind `stats()`, events and every observer.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ledger/clock.hpp"
#include "ledger/layout.hpp"

namespace threadvitals::ledger {

/// Part of the format: exhaustion events hold one of these, word for word.
struct Counts {
  std::uint64_t id = 0;
  PoolKind kind = PoolKind::thread_pool;
  PoolState state = PoolState::running;
  std::uint64_t threads = 0;
  std::uint64_t active = 0;
  std::uint64_t largest = 0;
  std::uint64_t core_threads = 0;
  std::uint64_t max_threads = 0;
  std::uint64_t queued = 0;
  std::uint64_t queue_capacity = 0;
  std::uint64_t eager = 0;
  std::uint64_t submitted = 0;
  std::uint64_t completed = 0;
  std::uint64_t failed = 0;
  std::uint64_t dropped = 0;
  std::array<std::uint64_t, 3> rejected{};
  std::array<std::uint64_t, 3> deaths{};
  std::uint64_t replacements = 0;
  std::uint64_t stuck_after_ns = 0;
  std::uint64_t exhausted_after_ns = 0;
  std::uint64_t oldest_queued_ticks = 0;
  std::uint64_t expired = 0;
};

struct TaskReading {
  std::string label;
  std::uint64_t ticks = 0;
  std::uint64_t serial = 0;
  bool exempt = false;
  std::string context;
};

struct WorkerReading {
  std::uint64_t thread_id = 0;
  std::optional<TaskReading> task;
};

struct HistogramReading {
  double sum_ticks = 0;
  std::array<std::uint64_t, bucket_count> counts{};
};

struct KindReading {
  std::string name;
  HistogramReading wait;
  HistogramReading run;
};

struct KeyReading {
  std::string key;
  std::uint64_t queued = 0;
  std::uint64_t oldest_queued_ticks = 0;
  /// Nothing unless it is halted.
  std::optional<std::uint64_t> halted_ticks;
  std::string failure;
};

struct GroupReading {
  GroupRecord numbers{};
  /// In no order.
  std::vector<KeyReading> keys;
};

struct PoolReading {
  std::string name;
  Counts counts;
  std::vector<WorkerReading> workers;
  double busy_ticks = 0;
  HistogramReading wait;
  HistogramReading run;
  std::optional<GroupReading> group;
  std::vector<KindReading> kinds;
  /// See `PoolRecord::address`.
  std::uint64_t address = 0;
};

/// How many times a reader tries for a consistent copy before it accepts the last one.
inline constexpr int copy_attempts = 4;

/// Copies a slot that its thread may be writing. `fetch(offset, words)` copies words from that offset.
template <class Fetch>
WorkerRecord copy_worker(Fetch fetch) {
  WorkerRecord copy{};
  bool same_task = false;
  for (int attempt = 0; attempt < copy_attempts; ++attempt) {
    fetch(0, words_of(copy));
    std::array<Word, 4> again{};
    fetch(0, again);
    same_task = again[1].bits == copy.queued_serial.bits && again[2].bits == copy.direct_serial.bits &&
                again[3].bits == copy.started_at.bits;
    if (same_task && again[0].bits == copy.text_version.bits && again[0].bits % 2 == 0) return copy;
  }
  // The worker's tasks or texts change faster than a copy takes, so what changes is left out.
  copy.label.size.bits = copy.context.size.bits = 0;
  if (!same_task) copy.started_at.bits = none;
  return copy;
}

/// The same for a pool's record. A pool whose numbers keep moving gets the last copy.
template <class Fetch>
PoolRecord copy_pool(Fetch fetch) {
  PoolRecord copy{};
  bool marks_consistent = false;
  for (int attempt = 0; attempt < copy_attempts; ++attempt) {
    fetch(0, words_of(copy));
    Word tail{};
    Word version{};
    fetch(offsetof(PoolRecord, tail), words_of(tail));
    fetch(offsetof(PoolRecord, queue_marks), words_of(version));
    marks_consistent = version.bits == copy.queue_marks.version.bits && version.bits % 2 == 0;
    if (marks_consistent && tail.bits == copy.tail.bits) break;
  }
  if (!marks_consistent) copy.queue_marks.count.bits = 0;
  return copy;
}

/// These take copies, which may hold anything. A thread pool's counts need no slots.
Counts count(const PoolRecord& pool, std::span<const WorkerRecord> slots, std::uint64_t now);
WorkerReading read_worker(const WorkerRecord& slot, std::uint64_t now);
PoolReading read_pool(const PoolRecord& pool, std::span<const WorkerRecord> slots, std::uint64_t now);
KindReading read_kind(const KindRecord& kind);
KeyReading read_key(const KeyRecord& key, std::uint64_t now);

/// Tasks that a probe has seen start from the queue, and otherwise. Safe on a live slot.
inline std::uint64_t started_from_queue(const WorkerRecord& slot) {
  return (slot.queued_serial.get() + 1) / 2 + slot.nested_queued.get();
}
inline std::uint64_t started_directly(const WorkerRecord& slot) {
  return (slot.direct_serial.get() + 1) / 2 + slot.nested_direct.get();
}
inline bool is_busy(const WorkerRecord& slot) {
  return (slot.queued_serial.get() | slot.direct_serial.get()) % 2 == 1;
}
inline std::uint64_t wrapped_total(const PoolRecord& pool) {
  std::uint64_t total = 0;
  for (const Stripe& stripe : pool.wrapped) total += stripe.shared.get() + stripe.held.get();
  return total;
}

}  // namespace threadvitals::ledger
