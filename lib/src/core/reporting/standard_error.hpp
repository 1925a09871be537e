#pragma once

#include <string_view>

namespace threadvitals::pool {

/// Writes a line in one call, and not through stdio, whose lock a hung thread may hold. The line is dropped
/// if standard error has no room for it or no reader, so that a worker is neither blocked nor killed by
/// SIGPIPE.
///
/// The caller holds off cancellation.
void write_to_standard_error(std::string_view line) noexcept;

}  // namespace threadvitals::pool
