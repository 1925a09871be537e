// A range of a timeline as a plain value.
#pragma once

#include <string>
#include <vector>

#include "observer/history/timeline.hpp"

namespace threadvitals::history {

struct Query {
  model::Time since;
  model::Time until = model::Time::max();
  /// Only this pool and its workers; empty for all.
  std::string pool;
  /// If false, there are only the episodes, which is much cheaper.
  bool with_threads = true;
};

model::History read_range(const Timeline& timeline, model::Snapshot process,
                          std::vector<model::PoolHistory> pools, const Query& query);

/// The waits for locks between two times, by the holder's stack.
model::Contention contention_in_range(const Timeline& timeline, model::Snapshot process, model::Time since,
                                      model::Time until);

}  // namespace threadvitals::history
