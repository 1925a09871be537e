#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include <threadvitals/task.hpp>

#include "core/threading/backoff.hpp"
#include "ledger/layout.hpp"
#include "ledger/tags.hpp"

namespace threadvitals::pool {

/// A first-in, first-out queue for many producers and consumers, with tasks stored in its slots.
///
/// Tasks have consecutive positions. One compare-and-swap on the tail or the head claims a position;
/// the slot's stamp then says when its task may be read. Slots come in blocks that are used again, so a
/// steady flow allocates nothing, and a large bound costs nothing until it is used. The bound itself is
/// the caller's: see `claim`.
///
///     tail, head:  | position | closed (tail only) | held |
///
/// Whoever claims a block's last slot sets `held` while it moves that end on to the next block.
class TaskQueue {
  static constexpr std::uint64_t held = 1;
  static constexpr std::uint64_t closed_flag = 2;
  static constexpr std::uint64_t step = std::uint64_t{1} << ledger::position_shift;
  static constexpr std::size_t block_size = ledger::QueueBlock::size;

  // Observers read these two, as `ledger::QueueSlot` and `ledger::QueueBlock`.
  struct alignas(64) Slot {
    static constexpr std::uint64_t unwritten = 0;
    static constexpr std::uint64_t taken = 1;
    Slot() noexcept {}  // NOLINT(modernize-use-equals-default): the union has no default
    ~Slot() {}          // NOLINT(modernize-use-equals-default)

    /// Any other value is the time at which its task was queued.
    std::atomic<std::uint64_t> stamp{unwritten};
    union {
      Task task;
    };
  };

  struct Block {
    Slot slots[block_size];
    std::atomic<Block*> next{nullptr};
    Block* next_spare = nullptr;
  };

 public:
  /// A position that a producer owns, and must fill soon: a consumer may be waiting for it.
  class Claim {
   public:
    Claim() = default;
    explicit operator bool() const { return slot_ != nullptr; }
    std::uint64_t position() const { return position_; }

    /// From here on the task may run, and may destroy its pool.
    [[gnu::always_inline, gnu::flatten]] void fill(Task& task, std::uint64_t now) const noexcept {
      ::new (&slot_->task) Task(std::move(task));
      slot_->stamp.store(std::max(now, Slot::taken + 1), std::memory_order_release);
    }

   private:
    friend TaskQueue;
    Claim(Slot* slot, std::uint64_t position) : slot_(slot), position_(position) {}
    Slot* slot_ = nullptr;
    std::uint64_t position_ = 0;
  };

  /// The two words, both zero, live in the ledger.
  TaskQueue(ledger::Word& tail, ledger::Word& head);
  TaskQueue(const TaskQueue&) = delete;
  TaskQueue& operator=(const TaskQueue&) = delete;
  ~TaskQueue();

  std::uint64_t tail() const noexcept { return tail_.load() / step; }
  std::uint64_t head() const noexcept { return head_.load() / step; }
  bool empty() const noexcept {
    const std::uint64_t first = head();
    return first == tail();
  }

  /// For observers: where the pointer to the head's block is.
  const void* head_block_pointer() const noexcept { return &head_block_; }

  /// Blocks that have been used are kept for this many tasks, within limits. Any thread may call it.
  void keep_room_for(std::size_t tasks) noexcept;

  /// No claim succeeds after this.
  void close() noexcept { tail_.raise(closed_flag); }
  bool closed() const noexcept { return (tail_.load() & closed_flag) != 0; }

  /// Claims the next position if the queue is open and `admits(position)`. May throw std::bad_alloc.
  template <class Admits>
  [[gnu::always_inline]] Claim claim(Admits admits) {
    for (Backoff backoff;; backoff.wait()) {
      const std::uint64_t word = tail_.load();
      const std::uint64_t position = word / step;
      if ((word & closed_flag) != 0 || !admits(position)) return {};
      if ((word & held) != 0) continue;
      // The tail block changes only after the tail does, so the block is the right one if the swap succeeds.
      Block* block = tail_block_.load(std::memory_order_acquire);
      const std::size_t index = position % block_size;
      if (index + 1 < block_size ? tail_.replace(word, word + step) : claim_last(word, block)) {
        return {&block->slots[index], position};
      }
    }
  }

  /// Moves the first task into the empty `task`, and returns when it was queued; 0 if there is none.
  /// `known_tail` is the caller's memory of the tail, which spares the producers' cache line.
  [[gnu::always_inline, gnu::flatten]] std::uint64_t pop(Task& task, std::uint64_t& known_tail) noexcept {
    for (Backoff backoff;; backoff.wait()) {
      const std::uint64_t word = head_.load();
      const std::uint64_t position = word / step;
      if (position >= known_tail && position >= (known_tail = tail())) return 0;
      if ((word & held) != 0) continue;
      Block* block = head_block_.load(std::memory_order_acquire);
      const std::size_t index = position % block_size;
      const bool last = index + 1 == block_size;
      if (!head_.replace(word, word + step + (last ? held : 0))) continue;

      if (last) leave_block(block);
      Slot& slot = block->slots[index];
      // In a deep queue the slots have left this CPU's cache by the time their turn comes.
      if (position + block_size < known_tail) __builtin_prefetch(&block->slots[(index + 4) % block_size], 1);
      const std::uint64_t queued_at = await_stamp(slot);
      ::new (&task) Task(std::move(slot.task));
      slot.stamp.store(Slot::taken, std::memory_order_release);
      return queued_at;
    }
  }

  /// Holds consumers off while `visit` sees the tasks in positions from `first` up to `last`. A task
  /// that it moves away leaves an empty one in the queue. Returns how many it saw.
  std::size_t inspect(std::uint64_t first, std::uint64_t last, const std::function<void(Task&)>& visit);

 private:
  static std::uint64_t await_stamp(const Slot& slot) noexcept {
    for (Backoff backoff;; backoff.wait()) {
      if (const std::uint64_t stamp = slot.stamp.load(std::memory_order_acquire)) return stamp;
    }
  }
  static Block* await_next(const Block& block) noexcept;
  bool claim_last(std::uint64_t word, Block* block);
  void leave_block(Block* block) noexcept;
  std::unique_ptr<Block> take_finished_spare() noexcept;
  std::size_t add_spare(Block* block) noexcept;

  ledger::Word& tail_;
  ledger::Word& head_;
  alignas(64) std::atomic<Block*> tail_block_;
  alignas(64) std::atomic<Block*> head_block_;

  /// Guards the spare blocks, oldest first. Slow consumers may still be reading the newest.
  alignas(64) std::mutex spares_mutex_;
  Block* first_spare_ = nullptr;
  Block* last_spare_ = nullptr;
  std::size_t spare_count_ = 0;
  std::atomic<std::size_t> spares_kept_{0};
};

}  // namespace threadvitals::pool
