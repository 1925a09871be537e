#include "core/pool/task_queue.hpp"

#include <utility>

#include "core/threading/race_detector.hpp"

namespace threadvitals::pool {
namespace {

// A deep queue may fill and drain hundreds of times a second, and freeing its blocks each time would cost
// more in page faults than the tasks do. So it keeps them, unless its capacity is too large to keep.
/// Half a megabyte, for 4,096 tasks.
constexpr std::size_t least_spares_kept = 64;
/// Eight megabytes.
constexpr std::size_t most_tasks_kept_for = 65'536;

}  // namespace

TaskQueue::TaskQueue(ledger::Word& tail, ledger::Word& head)
    : tail_(tail), head_(head), tail_block_(new Block), head_block_(tail_block_.load()) {
  static_assert(sizeof(Slot) == sizeof(ledger::QueueSlot) &&
                offsetof(Block, next) == offsetof(ledger::QueueBlock, next));
}

TaskQueue::~TaskQueue() {
  std::uint64_t known_tail = 0;
  for (Task task; pop(task, known_tail) != 0;) task.reset();
  delete head_block_.load();
  while (first_spare_ != nullptr) delete std::exchange(first_spare_, first_spare_->next_spare);
}

void TaskQueue::keep_room_for(std::size_t tasks) noexcept {
  // The head and the tail may each be in the middle of a block.
  const std::size_t blocks = tasks <= most_tasks_kept_for ? tasks / block_size + 2 : 0;
  spares_kept_ = std::max(blocks, least_spares_kept);
}

TaskQueue::Block* TaskQueue::await_next(const Block& block) noexcept {
  for (Backoff backoff;; backoff.wait()) {
    if (Block* next = block.next.load(std::memory_order_acquire)) return next;
  }
}

bool TaskQueue::claim_last(std::uint64_t word, Block* block) {
  // The next block comes first, so that a failed allocation leaves nothing half done.
  std::unique_ptr<Block> next = take_finished_spare();
  if (!next) next.reset(new Block);  // NOLINT(modernize-make-unique): that would zero every slot
  if (!tail_.replace(word, word + step + held)) {
    for (Slot& slot : next->slots) slot.stamp.store(Slot::taken, std::memory_order_relaxed);
    add_spare(next.release());
    return false;
  }
  for (Slot& slot : next->slots) slot.stamp.store(Slot::unwritten, std::memory_order_relaxed);
  next->next.store(nullptr, std::memory_order_relaxed);
  tail_block_.store(next.get(), std::memory_order_release);
  block->next.store(next.release(), std::memory_order_release);
  tail_.lower(held);
  return true;
}

void TaskQueue::leave_block(Block* block) noexcept {
  head_block_.store(await_next(*block), std::memory_order_release);
  head_.lower(held);
  // Nobody reuses it before its last slot is taken, which our caller has yet to do.
  for (std::size_t spares = add_spare(block); spares > spares_kept_ && take_finished_spare();) --spares;
}

std::size_t TaskQueue::add_spare(Block* block) noexcept {
  const std::lock_guard lock(spares_mutex_);
  block->next_spare = nullptr;
  (first_spare_ == nullptr ? first_spare_ : last_spare_->next_spare) = block;
  last_spare_ = block;
  return ++spare_count_;
}

std::unique_ptr<TaskQueue::Block> TaskQueue::take_finished_spare() noexcept {
  std::unique_lock lock(spares_mutex_);
  if (first_spare_ == nullptr) return nullptr;
  --spare_count_;
  std::unique_ptr<Block> block(std::exchange(first_spare_, first_spare_->next_spare));
  // Reading the stamps misses the cache once for each, which workers should not wait for.
  lock.unlock();
  const auto is_taken = [](const Slot& slot) {
    return slot.stamp.load(std::memory_order_acquire) == Slot::taken;
  };
  if (!std::all_of(std::begin(block->slots), std::end(block->slots), is_taken)) add_spare(block.release());
  return block;
}

std::size_t TaskQueue::inspect(std::uint64_t first, std::uint64_t last,
                               const std::function<void(Task&)>& visit) {
  std::uint64_t word = head_.load() & ~held;
  for (Backoff backoff; !head_.replace(word, word | held); backoff.wait()) word = head_.load() & ~held;
  const auto release = [](ledger::Word* head) { head->lower(held); };
  const std::unique_ptr<ledger::Word, decltype(release)> hold(&head_, release);

  std::size_t seen = 0;
  Block* block = head_block_.load(std::memory_order_acquire);
  for (std::uint64_t position = word / step, end = std::min(last, tail()); position < end; ++position) {
    Slot& slot = block->slots[position % block_size];
    if (position >= first) {
      await_stamp(slot);
      if (slot.task) {
        visit(slot.task);
        race_detector::release(&slot.stamp);
        ++seen;
      }
    }
    if ((position + 1) % block_size == 0) block = await_next(*block);
  }
  return seen;
}

}  // namespace threadvitals::pool
