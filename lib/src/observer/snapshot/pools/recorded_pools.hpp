#pragma once

#include "observer/snapshot/pools/pool_reader.hpp"
#include "observer/source/process_source.hpp"

namespace threadvitals::snapshot {

/// The pools in a recording of a process, such as a core file. If its ledger cannot be read, a note says why.
///
/// A recording has no reading of the ledger's clock. Ages are therefore as of the last time that the ledger
/// holds, and the true ones may be greater.
PoolReader::Reading recorded_pools(const source::ProcessSource& source);

}  // namespace threadvitals::snapshot
