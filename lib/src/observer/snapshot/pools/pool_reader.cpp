#include "observer/snapshot/pools/pool_reader.hpp"

#include <algorithm>

#include "observer/snapshot/pools/pool_values.hpp"

namespace threadvitals::snapshot {

std::vector<ledger::PoolReading> PoolReader::copy_pools() const {
  std::vector<ledger::PoolReading> pools = reader_.pools(fixed_now_);
  const auto same_id = [](const auto& a, const auto& b) { return a.counts.id == b.counts.id; };
  pools.erase(std::unique(pools.begin(), pools.end(), same_id), pools.end());
  return pools;
}

PoolReader::Reading PoolReader::reading_of(std::span<const ledger::PoolReading> copies) const {
  Reading reading;
  std::set<std::string> names;
  reading.pools.reserve(copies.size());
  for (const ledger::PoolReading& copy : copies) {
    model::Pool& pool = reading.pools.emplace_back(pool_of(copy, reader_.clock()));
    pool.name = take_unique_name(copy, names);
    // If no task has ever started, one reading proves that the queue stands still.
    const bool never_served = pool.completed + pool.active == 0;
    pool.backlogged = has_old_queue(copy.counts, reader_.clock()) && (is_saturated(pool) || never_served);
  }

  const auto note = [&](std::uint64_t missing, std::size_t limit, const std::string& things) {
    if (missing == 0) return;
    reading.overflow += missing;
    reading.notes.push_back("The ledger holds " + std::to_string(limit) + " " + things +
                            ". Further ones work, but are not shown.");
  };
  const ledger::Header header = reader_.header();
  note(header.unlisted_pools.bits, ledger::max_pools, "pools");
  note(header.unlisted_workers.bits, ledger::max_workers, "workers");
  note(header.unlisted_key_tables.bits, ledger::max_key_tables, "groups' lists of keys");
  note(header.unlisted_kinds.bits, ledger::max_kinds, "kinds of task");
  return reading;
}

std::string take_unique_name(const ledger::PoolReading& pool, std::set<std::string>& taken) {
  std::string name = label_for(pool.name);
  while (taken.contains(name)) name += '-' + std::to_string(pool.counts.id);
  taken.insert(name);
  return name;
}

}  // namespace threadvitals::snapshot
