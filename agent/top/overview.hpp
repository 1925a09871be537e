// The parts of `top`'s first screen that lie above the thread groups.
#pragma once

#include "top/lines.hpp"
#include "top/survey.hpp"

namespace threadvitals::agent {

/// "shop (pid 4100) on web-7: 34 threads, 104% CPU". The survey has at least one process.
Line title_line(const Survey& survey);

/// The notices, the findings, and what could not be read.
Lines finding_lines(const Survey& survey);

/// The headings, and a line for each pool, the most pressed first. Nothing if there is no pool.
Lines pool_table(const Survey& survey, std::size_t widest_name);

}  // namespace threadvitals::agent
