// The parts of `top`'s first screen that lie above the thread groups.
#pragma once

#include "top/lines.hpp"
#include "top/reading.hpp"

namespace threadvitals::agent {

/// "shop (pid 4100) on web-7: 34 threads, 104% CPU". The reading has at least one process.
Line title_line(const Reading& reading);

/// The notices, the findings, and what could not be read.
Lines finding_lines(const Reading& reading);

/// The headings, and a line for each pool, the most pressed first. Nothing if there is no pool.
Lines pool_table(const Reading& reading, std::size_t widest_name);

}  // namespace threadvitals::agent
