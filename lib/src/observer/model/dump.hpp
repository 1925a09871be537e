#pragma once

#include <string>
#include <vector>

#include "observer/model/finding.hpp"
#include "observer/model/snapshot.hpp"

namespace threadvitals::model {

/// One line of a dump's summary.
struct Highlight {
  std::string summary;
  std::vector<int> thread_ids;
  /// It names the tool for the process's runtime, and so says the same of all processes that have that
  /// runtime.
  bool about_runtime = false;
};

/// A snapshot with what was made of it: the value behind every format.
struct Dump {
  Snapshot snapshot;
  std::vector<Finding> findings;
  /// Observations that may help but prove nothing, and what could not be checked: a sentence or two each.
  std::vector<std::string> hints;
  /// What the threads are doing, most telling first. It raises nothing.
  std::vector<Highlight> highlights;
};

}  // namespace threadvitals::model
