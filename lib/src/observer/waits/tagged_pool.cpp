#include "observer/waits/tagged_pool.hpp"

#include <algorithm>
#include <cstddef>

#include "ledger/layout.hpp"

namespace threadvitals::waits {
namespace {

std::uint64_t ledger_word(const Scene& scene, std::uint64_t address) {
  return scene.source.read_value<std::uint64_t>(address).value_or(0);
}

/// Each copy of the library in a process numbers its pools from 1, so an id alone does not identify a pool.
bool shares_a_worker(const Scene& scene, const ledger::PoolTag& tag, const model::Pool& pool) {
  using ledger::WorkerRecord;
  const std::uint64_t slots = tag.layout.bits + offsetof(ledger::Layout, workers);
  std::uint64_t link = ledger_word(scene, tag.record.bits + offsetof(ledger::PoolRecord, first_worker));
  // A pool has no more slots than it has had threads at once.
  const std::uint64_t most_slots = std::min<std::uint64_t>(pool.largest, ledger::max_workers);
  for (std::uint64_t seen = 0; link != 0 && seen < most_slots; ++seen) {
    const auto slot = scene.source.read_value<WorkerRecord>(slots + (link - 1) * sizeof(WorkerRecord))
                          .value_or(WorkerRecord{});
    if (const auto id = static_cast<int>(slot.thread_id.bits))
      return std::ranges::count(pool.workers, id, &model::Worker::namespace_thread_id) > 0;
    link = slot.next.bits;
  }
  return false;
}

}  // namespace

TaggedPool read_tagged_pool(const Scene& scene, std::uint64_t address) {
  using ledger::PoolRecord;
  const auto tag = address != 0 ? read_tag<ledger::PoolTag>(scene.source, address) : std::nullopt;
  if (!tag) return {};
  const auto field = [&](std::size_t offset) { return ledger_word(scene, tag->record.bits + offset); };
  const auto pool = std::ranges::find(scene.pools, tag->id.bits, &model::Pool::id);
  if (pool == scene.pools.end() || pool->kind != model::PoolKind::thread_pool ||
      field(offsetof(PoolRecord, id)) != pool->id || !shares_a_worker(scene, *tag, *pool)) {
    return {};
  }
  // `finished` comes last: a worker that is replaced changes it before `threads` is back at its old value.
  return {.pool = &*pool,
          .unchanged = field(offsetof(PoolRecord, threads)) == pool->threads &&
                       field(offsetof(PoolRecord, max_threads)) == pool->max_threads &&
                       field(offsetof(PoolRecord, finished)) == pool->completed};
}

}  // namespace threadvitals::waits
