// The ledger's format. Agents read ledgers that other releases wrote: any change here needs a new
// `format_version`. Users' core files hold version 2, so that one must stay readable.
//
// All of it is words, and all zeroes is an empty ledger. Times are ticks of the header's clock.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ledger/word.hpp"

namespace threadvitals::ledger {

inline constexpr char memfd_name[] = "threadvitals-ledger";
inline constexpr std::uint64_t format_magic = 0x7265'6764'656c'7674;  // "tvledger"
inline constexpr std::uint64_t format_version = 2;

inline constexpr std::size_t max_pools = 4096;
inline constexpr std::size_t max_workers = 32768;
inline constexpr std::size_t max_key_tables = 256;
inline constexpr std::size_t max_kinds = 8192;
/// Further kinds of one pool are counted together, under `other_kinds`.
inline constexpr std::size_t max_pool_kinds = 32;
inline constexpr char other_kinds[] = "other";
inline constexpr std::size_t max_listed_keys = 64;
inline constexpr std::size_t max_failure_bytes = 160;
inline constexpr std::size_t max_label_bytes = 120;
inline constexpr std::size_t max_name_bytes = 200;

inline constexpr std::array<double, 22> bucket_bounds{1e-5, 2.5e-5, 5e-5,  1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3,
                                                      5e-3, 0.01,   0.025, 0.05, 0.1,    0.25, 0.5,  1,
                                                      2.5,  5,      10,    25,   50,     100};
inline constexpr std::size_t bucket_count = bucket_bounds.size() + 1;
/// Of batch sizes: up to 1, 2, 4 and so on to 4096, and the rest.
inline constexpr std::size_t batch_bucket_count = 14;

/// A limit that is not set, or a number that is not known.
inline constexpr std::uint64_t none = ~std::uint64_t{0};

enum class ClockKind : std::uint64_t { monotonic, tsc };
enum class PoolKind : std::uint64_t { thread_pool, probe, group };
enum class PoolState : std::uint64_t { running, shutting_down, terminated };
enum class RejectReason : std::uint64_t { exhausted, shutdown, spawn_failed };
enum class DeathCause : std::uint64_t { exception, thread_exit, vanished };
enum class ExhaustionTrigger : std::uint64_t { rejected, blocked };

struct alignas(64) Header {
  Word magic;
  Word version;
  Word clock;
  Word ticks_per_second;
  /// The writer's process id, in its own PID namespace. It tells a new child, which maps its parent's ledger
  /// for a moment, from the owner.
  Word process_id;
  /// No record at or past this index has ever been used.
  Word pools_used;
  /// Live pools and workers that found no free record.
  Word unlisted_pools;
  Word unlisted_workers;
  /// Live groups whose keys are not listed.
  Word unlisted_key_tables;
  /// Set if there is no memfd behind it, so that no agent can find it.
  Word is_private;
  Word exited;
  /// Its low half is the futex that observers sleep on.
  Word events_posted;
  /// Live kinds of task that found no free record.
  Word unlisted_kinds;
};

struct Histogram {
  Word sum;
  Word counts[bucket_count];
};

/// The record of one worker slot, written only by the thread that occupies it. A pool keeps its slots until
/// it ends, and a new worker goes on counting where the last one stopped, so sums over slots never fall.
struct alignas(128) WorkerRecord {
  /// Odd while the context changes, or the label of a task that is running.
  Word text_version;
  /// Sequence numbers, as in a seqlock. Each goes up by one when a task starts and when it ends: the first
  /// for tasks that waited in the queue, the second for those that did not. A new task's label is written
  /// while both are even. A reader that finds the same numbers before and after its copy has consistent
  /// texts, and never waits for a stopped writer.
  Word queued_serial;
  Word direct_serial;
  Word started_at;
  Word exempt;
  Word busy;
  Histogram run;
  Histogram wait;
  Text<max_label_bytes> label;

  /// Tasks that ran inside another on the same thread.
  Word nested_queued;
  Word nested_direct;
  Word nested_completed;

  Word occupied;
  /// In the process's own PID namespace; 0 until the thread runs.
  Word thread_id;
  /// The pool's next slot: its index plus one, or 0.
  Word next;

  /// The thread's `TaskContext`.
  Text<max_label_bytes> context;
};

/// The timings of one kind of task in one pool. All of the pool's workers add to it.
struct alignas(64) KindRecord {
  /// Written before the record is linked, and never again.
  Text<max_label_bytes> name;
  /// The pool's next kind: its index plus one, or 0.
  Word next;
  Histogram run;
  Histogram wait;
};

/// "The tasks from this position on were queued at this time or later."
struct QueueMark {
  Word position;
  Word time;
};

struct QueueMarks {
  /// Odd while the marks change.
  Word version;
  Word count;
  QueueMark marks[32];
};

struct alignas(64) Stripe {
  Word shared;
  /// Only one thread at a time writes this, so it needs no locked instruction.
  Word held;
};

/// One of a group's deepest or halted keys.
struct alignas(64) KeyRecord {
  /// Odd while the texts change.
  Word version;
  /// 0 if the record shows nothing.
  Word queued;
  Word oldest_queued_at;
  /// 0 unless it is halted.
  Word halted_at;
  Text<max_label_bytes> key;
  /// What halted it.
  Text<max_failure_bytes> failure;
};

struct KeyTable {
  KeyRecord keys[max_listed_keys];
};

/// An executor group's numbers, which count messages. It writes them under its lock, as they change.
struct alignas(64) GroupRecord {
  Word submitted;
  Word queued;
  Word oldest_queued_at;
  /// The keys that have messages, waiting or in a handler.
  Word keys;
  Word in_handlers;
  Word completed;
  Word halted_keys;
  /// Producers whose wait for room has grown long.
  Word stalled_producers;
  Word failed_batches;
  Word key_capacity;
  /// Its table's index plus one, or 0.
  Word key_table;
  Word batch_sum;
  Word batch_counts[batch_bucket_count];
};

/// The low bits of a queue's tail are flags.
inline constexpr unsigned position_shift = 2;

struct alignas(128) PoolRecord {
  /// 0 while the record is free. Stored last, and never used twice.
  Word id;
  Word kind;
  Word state;
  Word first_worker;
  Word threads;
  Word largest;
  Word core_threads;
  Word max_threads;
  Word queue_capacity;
  /// Set if it starts threads before it queues.
  Word eager;
  Word stuck_after_ns;
  Word exhausted_after_ns;
  Text<max_name_bytes + 16> name;

  /// Tasks that were given to a new thread and so never had a position in the queue. For a probe: tasks
  /// that left a reported queue unseen.
  Word handed_over;
  /// A probe's queue depth as its host reports it, or `none`.
  Word reported_queue;
  /// Its first `KindRecord`'s index plus one, or 0.
  Word first_kind;
  /// For a thread pool, addresses in its process: of this record, and of the word that points to the
  /// `QueueBlock` at the head of its queue.
  Word address;
  Word head_block;

  /// A thread pool's own queue tail and count of ended tasks: the ledger costs it no extra write.
  /// The tail comes first, so that a slow reader sees too few waiting tasks rather than too many.
  alignas(128) Word tail;
  alignas(128) Word finished;
  /// The queue's head, which readers do not use. Workers write it and `finished` in turn, so the two share a
  /// cache line.
  Word head;
  /// How many tasks a probe has queued, striped so that threads do not share a cache line.
  alignas(128) Stripe wrapped[16];

  Word failed;
  Word dropped;
  Word rejected[3];
  Word deaths[3];
  Word replacements;
  /// Those of the dropped tasks whose deadline had passed or whose token had fired.
  Word expired;

  alignas(64) QueueMarks queue_marks;
  GroupRecord group;

  /// Queued tasks that wait in a list for their priority: odd while the lists change, the address of each
  /// list's first `ListedTask` from high to low, and when the oldest of all was queued, or 0.
  Word listed_version;
  Word listed[3];
  Word oldest_listed_at;
};

/// Records of varying length, each led by its length in words. Positions count words, and never wrap.
template <std::size_t Size>
struct alignas(128) EventRing {
  /// The first record that is still whole. It moves on before anything is overwritten.
  Word oldest;
  Word end;
  Word words[Size];
};

struct Layout {
  Header header;
  /// Two rings, so that a storm of deaths cannot push out an exhaustion.
  EventRing<128 * 1024> exhaustions;
  EventRing<32 * 1024> deaths;
  PoolRecord pools[max_pools];
  WorkerRecord workers[max_workers];
  KeyTable key_tables[max_key_tables];
  KindRecord kinds[max_kinds];
};

}  // namespace threadvitals::ledger
