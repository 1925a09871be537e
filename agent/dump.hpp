#pragma once

#include <chrono>
#include <vector>

#include "report.hpp"
#include "targets/selection.hpp"

namespace threadvitals::agent {

struct DumpOptions {
  Selection selection;
  ReportOptions report;
  bool thorough = false;
  int count = 1;
  std::chrono::nanoseconds interval = std::chrono::milliseconds(100);
  std::chrono::milliseconds stall_after = std::chrono::seconds(10);
  std::chrono::milliseconds exhausted_after = std::chrono::seconds(5);
};

/// `threadvitals dump`, of the selection unless `targets` are given. Returns the exit status.
int dump(const DumpOptions& options, std::vector<Target> targets = {});

}  // namespace threadvitals::agent
