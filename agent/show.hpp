#pragma once

#include <string>

#include "report.hpp"

namespace threadvitals::agent {

struct ShowOptions {
  /// "-" is standard input.
  std::string file;
  ReportOptions report;
};

/// `threadvitals show`. Returns the exit status.
int show(const ShowOptions& options);

}  // namespace threadvitals::agent
