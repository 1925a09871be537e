#pragma once

#include <string>

#include "report.hpp"

namespace threadvitals::agent {

struct CoreOptions {
  std::string file;
  /// Each may be empty.
  std::string executable;
  std::string sysroot;
};

/// `threadvitals dump --core`. Returns the exit status.
int dump_core(const CoreOptions& options, const ReportOptions& report);

}  // namespace threadvitals::agent
