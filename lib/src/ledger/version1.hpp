// Reading the ledger of a program that links release 0.1.
//
// Version 2 added words at both ends of a worker's record, and the table of kinds. Its other new words lie
// where version 1 had padding, which is zero. So a version 1 ledger can be presented in today's layout.
#pragma once

#include "ledger/reader.hpp"

namespace threadvitals::ledger {

/// Whether this release reads a ledger of that version.
constexpr bool is_known_version(std::uint64_t version) { return version >= 1 && version <= format_version; }

/// A fetch that takes offsets in today's `Layout`, whichever known version the ledger behind `fetch` has.
/// Each call must stay within one record.
Reader::Fetch in_current_layout(Reader::Fetch fetch);

}  // namespace threadvitals::ledger
