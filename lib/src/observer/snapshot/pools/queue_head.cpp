#include "observer/snapshot/pools/queue_head.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>

#include "ledger/layout.hpp"
#include "ledger/tags.hpp"

namespace threadvitals::snapshot {
namespace {

using ledger::PoolRecord;
using ledger::QueueBlock;
using ledger::QueueSlot;

constexpr std::size_t most_queued_labels = 8;

class QueueReader {
 public:
  QueueReader(const source::Memory& memory, std::uint64_t record) : memory_(memory), record_(record) {}

  std::uint64_t field(std::size_t offset) const { return word_at(record_ + offset); }

  /// Adds the labels of the tasks that wait in the list for one priority.
  void add_list(std::size_t priority, std::vector<std::string>& labels) const {
    const std::uint64_t version = field(offsetof(PoolRecord, listed_version));
    const std::size_t before = labels.size();
    std::uint64_t next = field(offsetof(PoolRecord, listed) + priority * sizeof(ledger::Word));
    for (std::size_t seen = 0; next != 0 && seen < most_queued_labels; ++seen) {
      const auto task = memory_.read_value<ledger::ListedTask>(next).value_or(ledger::ListedTask{});
      if (std::string label = text_at(task.label.bits, task.label_size.bits); !label.empty())
        labels.push_back(std::move(label));
      next = task.next.bits;
    }
    if (version % 2 == 1 || field(offsetof(PoolRecord, listed_version)) != version) labels.resize(before);
  }

  /// Adds those of the tasks in the queue's blocks.
  void add_slots(std::vector<std::string>& labels) const {
    // The head's low bit is set while it moves to the next block, and while the pool edits the queue.
    const std::uint64_t head = field(offsetof(PoolRecord, head));
    std::uint64_t block = word_at(field(offsetof(PoolRecord, head_block)));
    const std::uint64_t first = head >> ledger::position_shift;
    const std::uint64_t tail = field(offsetof(PoolRecord, tail)) >> ledger::position_shift;
    std::vector<std::string> found;
    for (std::uint64_t position = first; position < tail && found.size() < QueueBlock::size; ++position) {
      found.push_back(label_in_slot(block + position % QueueBlock::size * sizeof(QueueSlot)));
      if ((position + 1) % QueueBlock::size == 0) block = word_at(block + offsetof(QueueBlock, next));
    }

    // Only a task that is still queued now was certainly whole while it was read.
    const std::uint64_t later = field(offsetof(PoolRecord, head));
    const std::uint64_t later_first = later >> ledger::position_shift;
    if ((head | later) % 2 == 1 || later_first / QueueBlock::size != first / QueueBlock::size) return;
    for (std::uint64_t i = later_first - first; i < found.size(); ++i) {
      if (!found[i].empty()) labels.push_back(std::move(found[i]));
    }
  }

 private:
  std::uint64_t word_at(std::uint64_t address) const {
    return memory_.read_value<std::uint64_t>(address).value_or(0);
  }

  std::string text_at(std::uint64_t address, std::uint64_t size) const {
    std::string text(std::min(size, ledger::max_label_bytes), '\0');
    if (memory_.read(address, std::as_writable_bytes(std::span(text))) != size) text.clear();
    return text;
  }

  std::string label_in_slot(std::uint64_t address) const {
    // The stamp is read by itself first, since the task is written before it.
    if (word_at(address) <= 1) return {};
    const QueueSlot slot = memory_.read_value<QueueSlot>(address).value_or(QueueSlot{});
    std::uint64_t elsewhere = 0;
    if (slot.operations == 0 || slot.function_size > sizeof slot.payload - sizeof elsewhere) return {};
    if (slot.label_size <= sizeof slot.payload - slot.function_size)
      return {slot.payload + slot.function_size, slot.label_size};
    std::memcpy(&elsewhere, slot.payload + slot.function_size, sizeof elsewhere);
    std::string label = text_at(elsewhere, slot.label_size);
    // A task that was handed back meanwhile has freed these bytes.
    return word_at(address + offsetof(QueueSlot, operations)) == slot.operations ? label : std::string();
  }

  const source::Memory& memory_;
  const std::uint64_t record_;
};

}  // namespace

std::vector<std::string> read_queue_head(const source::Memory& memory, const model::Pool& pool) {
  std::vector<std::string> labels;
  if (pool.queued == 0 || pool.record_address == 0) return labels;
  const QueueReader queue(memory, pool.record_address);
  const std::uint64_t id = queue.field(offsetof(PoolRecord, id));
  queue.add_list(0, labels);
  queue.add_slots(labels);
  queue.add_list(1, labels);
  queue.add_list(2, labels);
  // A pool that has ended may have freed its queue.
  if (id == 0 || queue.field(offsetof(PoolRecord, id)) != id) labels.clear();
  labels.resize(std::min(labels.size(), most_queued_labels));
  return labels;
}

}  // namespace threadvitals::snapshot
