#pragma once

#include <cstdint>
#include <string>

#include "core/observed.hpp"
#include "support/eventually.hpp"

inline threadvitals::ledger::GroupReading observed_group(const std::string& name) {
  return observed(name).group.value_or(threadvitals::ledger::GroupReading());
}

/// Waits until that many producers are blocked. The group's `exhausted_after` should be short.
[[nodiscard]] inline bool stalled(const std::string& name, std::uint64_t producers) {
  return threadvitals::test::eventually(
      [&] { return observed_group(name).numbers.stalled_producers.bits == producers; });
}
