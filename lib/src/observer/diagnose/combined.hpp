// What the dumps of several processes say together.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "observer/model/dump.hpp"

namespace threadvitals::diagnose {

using Dumps = std::vector<const model::Dump*>;

/// It points into the dumps that it was made from.
struct Combined {
  struct Finding {
    const model::Dump* dump = nullptr;
    const model::Finding* finding = nullptr;
    /// The other processes that report the same hang.
    Dumps also_in;
  };
  /// Gravest first.
  std::vector<Finding> findings;
  /// At most eight lines, most telling first, with the idle in the last.
  std::vector<std::string> summary;
  /// The processes that are not idle, in the order of the findings and the summary. Those whose busy threads
  /// are in the same places are together.
  std::vector<Dumps> busy;
  /// The threads that another process is held up by, though they may be idle as far as their own can tell.
  std::set<int> awaited_thread_ids;
};

Combined combine(std::span<const model::Dump* const> dumps);

/// `nginx (pid 812, "nginx: worker process")`, or `4 processes ("nginx: worker process"; pids 812, 813, …)`.
std::string processes_text(std::span<const model::Dump* const> dumps);

}  // namespace threadvitals::diagnose
