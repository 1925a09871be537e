#pragma once

#include <stdexcept>
#include <string>

#include <threadvitals/detail/observation.hpp>

#include "ledger/reader.hpp"
#include "support/eventually.hpp"

/// A group as any observer reads it from the ledger.
inline threadvitals::ledger::PoolReading observed(const std::string& name) {
  using threadvitals::ledger::Reader;
  for (auto& pool : Reader(Reader::fetch_from(threadvitals::detail::ledger_memory())).pools()) {
    if (pool.name == name) return pool;
  }
  throw std::runtime_error("the ledger has no pool " + name);
}

inline threadvitals::ledger::GroupReading observed_group(const std::string& name) {
  return observed(name).group.value_or(threadvitals::ledger::GroupReading());
}

/// Waits until that many producers are blocked. The group's `exhausted_after` should be short.
[[nodiscard]] inline bool stalled(const std::string& name, std::uint64_t producers) {
  return threadvitals::test::eventually(
      [&] { return observed_group(name).numbers.stalled_producers.bits == producers; });
}
