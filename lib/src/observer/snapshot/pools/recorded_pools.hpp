#pragma once

#include "observer/snapshot/pools/pool_reader.hpp"
#include "observer/source/process_source.hpp"

namespace threadvitals::snapshot {

/// The pools in a recording of a process, such as a core file. Throws std::runtime_error, naming the cause,
/// if it has a ledger that cannot be read.
///
/// A recording has no reading of the ledger's clock. Ages are therefore as of the last time that the ledger
/// holds, and the true ones may be greater.
PoolReader::Reading recorded_pools(const source::ProcessSource& source);

}  // namespace threadvitals::snapshot
