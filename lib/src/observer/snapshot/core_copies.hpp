#pragma once

#include <optional>
#include <span>
#include <string>

#include "observer/source/process_source.hpp"

namespace threadvitals::snapshot {

/// Each copy of core in a process keeps a ledger of its own, and an observer reads one ledger. This gives the
/// dump's note if the process has several.
std::optional<std::string> note_on_core_copies(const source::ProcessSource& source,
                                               std::span<const source::Mapping> mappings);

}  // namespace threadvitals::snapshot
