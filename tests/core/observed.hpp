// Reads this process's pools from the ledger, as any observer does.
#pragma once

#include <stdexcept>
#include <string>

#include <threadvitals/detail/observation.hpp>

#include "ledger/reader.hpp"

inline threadvitals::ledger::Reader own_ledger() {
  using threadvitals::ledger::Reader;
  return Reader(Reader::fetch_from(threadvitals::detail::ledger_memory()));
}

inline threadvitals::ledger::PoolReading observed(const std::string& name) {
  for (auto& pool : own_ledger().pools()) {
    if (pool.name == name) return pool;
  }
  throw std::runtime_error("the ledger has no pool " + name);
}
