#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/event.hpp"
#include "ledger/kinds.hpp"
#include "ledger/reading.hpp"
#include "ledger/region.hpp"
#include "ledger/worker_slot.hpp"

namespace threadvitals::ledger {

/// One pool's entry in the ledger: its record, its name and its workers' slots.
///
/// Its owner calls the members under one lock of its own, except those marked "any thread".
/// In a forked child only `inherited` and `name` may be called, and it must not be destroyed.
class Account {
 public:
  struct Options {
    std::string_view name;
    PoolKind kind = PoolKind::thread_pool;
    std::uint64_t core_threads = 0;
    std::uint64_t max_threads = 0;
    std::uint64_t queue_capacity = none;
    bool eager = false;
    std::chrono::nanoseconds stuck_after{};
    std::chrono::nanoseconds exhausted_after{};
    /// For a group: how many messages may wait for each key.
    std::uint64_t key_capacity = none;
  };

  explicit Account(const Options& options);
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account();

  /// Hides the pool from observers and frees its name. The records stay writable.
  void close() noexcept;

  /// True in a child that was forked after the account was made. Any thread may call this and the accessors.
  bool inherited() const noexcept { return generation_ != Region::generation(); }
  std::uint64_t id() const noexcept { return id_; }
  const std::string& name() const noexcept { return name_; }
  PoolRecord& record() const noexcept { return *record_; }
  /// Only a group has one.
  KeyTable& key_table() const noexcept { return *key_table_; }
  Kinds& kinds() const noexcept { return kinds_; }
  const Clock& clock() const noexcept { return clock_; }
  void count_rejection(RejectReason reason) const noexcept {
    record_->rejected[static_cast<std::size_t>(reason)].add();
  }

  /// `reserve_slot` takes a free slot, and `occupy` then counts it as a thread. `vacate` undoes either or
  /// both.
  WorkerSlot reserve_slot();
  void occupy(WorkerSlot slot) noexcept;
  void vacate(WorkerSlot slot) noexcept;
  void set_threads(std::uint64_t threads) noexcept;
  const std::vector<WorkerRecord*>& slots() const { return slots_; }

  Counts counts() const;
  std::vector<WorkerReading> busy_workers() const;

  /// Any thread. True at most once a second: the caller should then post the exhaustion.
  bool exhaustion_due() noexcept;
  void post_exhaustion(ExhaustionTrigger trigger, const Counts& counts,
                       std::vector<WorkerReading> workers) const;

  /// Notes when tasks were queued, so that observers can tell the age of the oldest. Any thread may call it,
  /// just before it queues a task. Once a millisecond it calls `tail()` for the new task's position, and more
  /// rarely `head()` for a position that no waiting task lies before.
  template <class Tail, class Head>
  void mark_queue(std::uint64_t now, Tail tail, Head head) noexcept {
    if (mark_due(now)) [[unlikely]]
      mark_queue_now(now, tail, head);
  }
  bool mark_due(std::uint64_t now) const noexcept {
    return now >= next_mark_.load(std::memory_order_relaxed);
  }

 private:
  template <class Tail, class Head>
  [[gnu::noinline]] void mark_queue_now(std::uint64_t now, Tail tail, Head head) noexcept {
    Word& version = record_->queue_marks.version;
    const std::uint64_t seen = version.get();
    if (seen % 2 == 1 || !version.replace(seen, seen + 1)) return;
    if (record_->queue_marks.count.get() == std::size(record_->queue_marks.marks)) make_room_for_mark(head());
    add_mark(tail(), now);
    version.set(seen + 2);
  }

  struct GiveBack {
    void operator()(auto* record) const noexcept { Region::instance().give_back(record); }
  };

  std::vector<WorkerRecord> copy_slots() const;
  void make_room_for_mark(std::uint64_t head) noexcept;
  void add_mark(std::uint64_t position, std::uint64_t now) noexcept;

  Region& region_;
  const Clock clock_;
  const std::uint64_t generation_;
  const std::uint64_t id_;
  const std::unique_ptr<PoolRecord, GiveBack> record_;
  const std::unique_ptr<KeyTable, GiveBack> key_table_;
  const std::string name_;
  std::atomic<std::uint64_t> next_mark_{0};
  std::atomic<std::uint64_t> next_exhaustion_{0};
  std::vector<WorkerRecord*> slots_;
  /// Has room for every slot, so that `vacate` cannot fail.
  std::vector<WorkerRecord*> free_slots_;
  Word* last_link_;
  mutable Kinds kinds_{region_, *record_};
};

}  // namespace threadvitals::ledger
