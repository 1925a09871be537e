#include "observer/snapshot/pools/recorded_pools.hpp"

#include <algorithm>
#include <cstddef>
#include <stdexcept>

namespace threadvitals::snapshot {
namespace {

/// When a task last started or was queued.
std::uint64_t last_time_in(const ledger::Reader::Fetch& fetch) {
  std::uint64_t last = 0;
  std::size_t slots_left = ledger::max_workers;
  const std::size_t pools = std::min(ledger::Reader(fetch).header().pools_used.bits, ledger::max_pools);
  for (std::size_t index = 0; index < pools; ++index) {
    ledger::PoolRecord pool{};
    fetch(offsetof(ledger::Layout, pools) + index * sizeof pool, ledger::words_of(pool));
    if (pool.id.bits == 0) continue;
    for (const ledger::QueueMark& mark : pool.queue_marks.marks) last = std::max(last, mark.time.bits);
    ledger::WorkerRecord slot{};
    for (std::uint64_t link = pool.first_worker.bits;
         link != 0 && link <= ledger::max_workers && slots_left > 0; link = slot.next.bits, --slots_left) {
      fetch(offsetof(ledger::Layout, workers) + (link - 1) * sizeof slot, ledger::words_of(slot));
      if (slot.started_at.bits != ledger::none) last = std::max(last, slot.started_at.bits);
    }
  }
  return last;
}

}  // namespace

PoolReader::Reading recorded_pools(const source::ProcessSource& source) {
  const std::string path = std::string("/memfd:") + ledger::memfd_name;
  for (const source::Mapping& mapping : source.mappings()) {
    if (mapping.path != path || mapping.offset != 0) continue;
    const ledger::Reader::Fetch fetch = [&](std::size_t offset, std::span<ledger::Word> words) {
      if (source.read(mapping.start + offset, std::as_writable_bytes(words)) == words.size_bytes()) return;
      throw std::runtime_error(
          "the core file lacks its ledger. It must be whole, and the process's coredump_filter must have bit "
          "1 "
          "set, as it has by default");
    };
    // An agent maps the ledgers of the processes that it watches.
    const std::uint64_t writer = ledger::Reader(fetch).header().process_id.bits;
    if (writer != static_cast<std::uint64_t>(source.namespace_id(source.pid()))) continue;
    PoolReader::Reading reading = PoolReader(fetch, last_time_in(fetch)).read();
    if (!reading.pools.empty()) {
      reading.notes.emplace_back(
          "The ages of tasks are as of the last task that was started or queued, so they may be greater.");
    }
    return reading;
  }
  return {};
}

}  // namespace threadvitals::snapshot
