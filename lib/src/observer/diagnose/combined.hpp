// What the dumps of several processes say together.
#pragma once

#include <set>
#include <span>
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
  /// A line of one process's own summary, and the first thread that it is about, if any.
  struct Line {
    const model::Dump* dump = nullptr;
    const model::Highlight* highlight = nullptr;
    const model::Thread* thread = nullptr;
  };
  /// Those that say the same are together, and the most telling are first.
  std::vector<std::vector<Line>> lines;
  /// The processes whose threads are all known to be idle, and the count of idle threads in the others.
  Dumps idle;
  std::size_t other_idle_threads = 0;
  /// The processes that are not idle, in the order of the findings and the summary. Those whose busy threads
  /// are in the same places are together.
  std::vector<Dumps> busy;
  /// The threads that another process is held up by, though they may be idle as far as their own can tell.
  std::set<int> awaited_thread_ids;
};

Combined combine(std::span<const model::Dump* const> dumps);

}  // namespace threadvitals::diagnose
