// What the monitor library needs of core. Not for applications.
#pragma once

#include <cstddef>
#include <span>

#include <threadvitals/detail/export.h>

namespace threadvitals::detail {

/// This process's ledger, made on first use. It stays at this address for good, also after a fork.
THREADVITALS_EXPORT std::span<const std::byte> ledger_memory();

/// While any claim is held, core leaves the reporting of worker deaths to the claimant.
/// A forked child starts with none.
THREADVITALS_EXPORT void claim_death_reports() noexcept;
THREADVITALS_EXPORT void release_death_reports() noexcept;

}  // namespace threadvitals::detail
