#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ledger/reader.hpp"
#include "observer/model/pool.hpp"

namespace threadvitals::snapshot {

/// Turns a ledger's bytes into pools. It remembers nothing and needs no live process, so it also reads the
/// ledger in a core file. Any thread may call any member.
class PoolReader {
 public:
  struct Reading {
    /// In order of creation.
    std::vector<model::Pool> pools;
    /// What the ledger could not hold, in sentences for a log or a dump.
    std::vector<std::string> notes;
    /// Pools and workers that are missing from it.
    std::uint64_t overflow = 0;
  };

  /// For a live process's ledger: ages are as of each reading.
  explicit PoolReader(ledger::Reader reader) : reader_(std::move(reader)) {}

  /// For a copy of a ledger: ages are as of `now`, in ticks of the ledger's clock, and no clock is read.
  /// Throws std::runtime_error if this is no ledger, or one of an unknown version.
  PoolReader(ledger::Reader::Fetch fetch, std::uint64_t now) : reader_(std::move(fetch)), fixed_now_(now) {}

  Reading read() const { return reading_of(copy_pools()); }

  // The two steps of `read`, for a caller that corrects the copies in between.
  /// In order of id, and no id comes twice.
  std::vector<ledger::PoolReading> copy_pools() const;
  Reading reading_of(std::span<const ledger::PoolReading> copies) const;

 private:
  ledger::Reader reader_;
  std::optional<std::uint64_t> fixed_now_;
};

/// A name for the pool that is not among `taken`, to which it is added. Two pools' own names may differ only
/// in invalid bytes.
std::string take_unique_name(const ledger::PoolReading& pool, std::set<std::string>& taken);

}  // namespace threadvitals::snapshot
