#include "ledger/account.hpp"

#include <algorithm>
#include <utility>

namespace threadvitals::ledger {
namespace {

auto fetch_live(const void* record) {
  return [record](std::size_t offset, std::span<Word> words) {
    copy_words(static_cast<const Word*>(record) + offset / sizeof(Word), words);
  };
}

void erase_marks(QueueMarks& queue, std::size_t first, std::size_t erased) noexcept {
  const std::size_t count = queue.count.get() - erased;
  for (std::size_t i = first; i < count; ++i) {
    queue.marks[i].position.set(queue.marks[i + erased].position.get());
    queue.marks[i].time.set(queue.marks[i + erased].time.get());
  }
  queue.count.set(count);
}

}  // namespace

Account::Account(const Options& options)
    : region_(Region::instance()),
      clock_(region_.clock()),
      generation_(Region::generation()),
      id_(region_.new_pool_id()),
      record_(region_.take_pool()),
      key_table_(options.kind == PoolKind::group ? region_.take_key_table() : nullptr),
      name_(region_.take_name(options.name)),
      last_link_(&record_->first_worker) {
  record_->kind.set(static_cast<std::uint64_t>(options.kind));
  record_->core_threads.set(options.core_threads);
  record_->max_threads.set(options.max_threads);
  record_->queue_capacity.set(options.queue_capacity);
  record_->eager.set(options.eager ? 1 : 0);
  record_->stuck_after_ns.set(options.stuck_after.count());
  record_->exhausted_after_ns.set(options.exhausted_after.count());
  record_->reported_queue.set(none);
  record_->group.key_capacity.set(options.key_capacity);
  if (key_table_) record_->group.key_table.set(region_.link_to(key_table_.get()));
  record_->name.set(name_);
  record_->id.set(id_);
}

Account::~Account() {
  close();
  for (WorkerRecord* slot : slots_) region_.give_back(slot);
}

void Account::close() noexcept {
  if (record_->id.replace(id_, 0)) region_.give_back_name(name_);
}

WorkerSlot Account::reserve_slot() {
  if (!free_slots_.empty()) {
    WorkerRecord* slot = free_slots_.back();
    free_slots_.pop_back();
    return {slot, region_};
  }
  if (slots_.size() == std::min(slots_.capacity(), free_slots_.capacity())) {
    slots_.reserve(2 * slots_.size() + 4);
    free_slots_.reserve(slots_.capacity());
  }
  WorkerRecord* slot = slots_.emplace_back(region_.take_worker());
  if (const std::uint64_t link = region_.link_to(slot); link != 0) {
    std::exchange(last_link_, &slot->next)->set(link);
  }
  return {slot, region_};
}

void Account::occupy(WorkerSlot slot) noexcept {
  slot.record().occupied.set(1);
  set_threads(record_->threads.get() + 1);
}

void Account::set_threads(std::uint64_t threads) noexcept {
  record_->largest.set(std::max(record_->largest.get(), threads));
  record_->threads.set(threads);
}

void Account::vacate(WorkerSlot slot) noexcept {
  if (slot.record().occupied.replace(1, 0)) record_->threads.set(record_->threads.get() - 1);
  slot.record().thread_id.set(0);
  free_slots_.push_back(&slot.record());
}

std::vector<WorkerRecord> Account::copy_slots() const {
  std::vector<WorkerRecord> copies;
  copies.reserve(slots_.size());
  for (const WorkerRecord* slot : slots_) copies.push_back(copy_worker(fetch_live(slot)));
  return copies;
}

Counts Account::counts() const {
  const PoolRecord copy = copy_pool(fetch_live(record_.get()));
  const std::uint64_t now = clock_.now();
  Counts counts = PoolKind{copy.kind.bits} == PoolKind::thread_pool ? count(copy, {}, now)
                                                                    : count(copy, copy_slots(), now);
  counts.id = id_;
  return counts;
}

std::vector<WorkerReading> Account::busy_workers() const {
  std::vector<WorkerReading> workers;
  const std::uint64_t now = clock_.now();
  for (const WorkerRecord* slot : slots_) {
    if (!is_busy(*slot)) continue;
    WorkerReading worker = read_worker(copy_worker(fetch_live(slot)), now);
    if (worker.task) workers.push_back(std::move(worker));
  }
  return workers;
}

bool Account::exhaustion_due() noexcept {
  const std::uint64_t now = clock_.now();
  std::uint64_t due = next_exhaustion_.load(std::memory_order_relaxed);
  return now >= due && next_exhaustion_.compare_exchange_strong(due, now + clock_.ticks_per_second);
}

void Account::post_exhaustion(ExhaustionTrigger trigger, const Counts& counts,
                              std::vector<WorkerReading> workers) const {
  region_.post(ExhaustionEvent{nanoseconds_on(CLOCK_REALTIME), trigger, name_, counts, std::move(workers)});
}

void Account::make_room_for_mark(std::uint64_t head) noexcept {
  QueueMarks& queue = record_->queue_marks;
  const std::size_t count = std::size(queue.marks);
  std::size_t passed = 0;
  while (passed + 1 < count && queue.marks[passed + 1].position.get() <= head) ++passed;
  if (passed > 0) {
    erase_marks(queue, 0, passed);
    return;
  }
  // Every mark still has waiting tasks. Removing the one whose neighbours are closest in time adds the least
  // error.
  const auto gap = [&](std::size_t i) {
    return queue.marks[i + 1].time.get() - queue.marks[i - 1].time.get();
  };
  std::size_t least = 1;
  for (std::size_t i = 2; i + 1 < count; ++i) {
    if (gap(i) < gap(least)) least = i;
  }
  erase_marks(queue, least, 1);
}

void Account::add_mark(std::uint64_t position, std::uint64_t now) noexcept {
  QueueMarks& queue = record_->queue_marks;
  std::size_t count = queue.count.get();
  // A mark after which no task was queued is replaced.
  while (count > 0 && queue.marks[count - 1].position.get() >= position) --count;
  queue.marks[count].position.set(position);
  queue.marks[count].time.set(now);
  queue.count.set(count + 1);
  next_mark_.store(now + clock_.ticks_per_second / 1000, std::memory_order_relaxed);
}

}  // namespace threadvitals::ledger
