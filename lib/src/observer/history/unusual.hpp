// What is unusual in a dump, by the history before it.
#pragma once

#include <string_view>
#include <vector>

#include "observer/history/timeline.hpp"
#include "observer/model/dump.hpp"

namespace threadvitals::history {

/// Threads that are not idle, and have one function of the application's on their stacks.
struct Crowd {
  /// It points into the snapshot.
  std::string_view function;
  std::vector<int> thread_ids;
};
using Crowds = std::vector<Crowd>;

/// Those that are large enough to tell of, most telling first.
Crowds crowds_by_function(const model::Snapshot& snapshot);

/// Adds to the summary: "20 threads are under mysql_update, where there are usually none."
void tell_unusual(const Crowds& crowds, const Timeline& timeline, model::Dump& dump);

}  // namespace threadvitals::history
