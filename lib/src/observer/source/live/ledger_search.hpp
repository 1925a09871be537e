#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "ledger/reader.hpp"

namespace threadvitals::live {

/// A way to a ledger's bytes.
struct LedgerAccess {
  /// Owns whatever it reads through.
  ledger::Reader::Fetch fetch;
  /// The futex that the writer wakes. Null if the ledger is not mapped here, and has to be polled.
  const ledger::Word* events_posted = nullptr;
  /// How far the writer's CLOCK_MONOTONIC is ahead of this process's.
  std::int64_t clock_offset_ns = 0;
};

LedgerAccess access_to(std::span<const std::byte> memory);

/// Nothing if the process has no ledger of its own, or does not let us see its maps.
/// Throws std::runtime_error if it has one that cannot be read.
std::optional<LedgerAccess> find_ledger(pid_t pid);

}  // namespace threadvitals::live
