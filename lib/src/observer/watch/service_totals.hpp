#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "observer/base/clock.hpp"
#include "observer/model/process_status.hpp"

namespace threadvitals::watch {

/// The pools, or the thread groups, of a service's processes, added up by name. What one has counted stays in
/// the sum when it goes, so that no counter falls. Not thread-safe.
template <class Item>
class ServiceTotals {
 public:
  /// Replaces what that process had.
  void update(pid_t pid, std::vector<Item> items, base::Clock::time_point now);
  void remove(pid_t pid, base::Clock::time_point now);

  /// In order of name. One that no process has is listed for five more minutes.
  std::vector<Item> sum(base::Clock::time_point now);

 private:
  struct Departed {
    Item counters;
    base::Clock::time_point last_seen;
  };

  std::map<pid_t, std::vector<Item>> latest_;
  std::map<std::string, Departed> departed_;
};

extern template class ServiceTotals<model::Pool>;
extern template class ServiceTotals<model::ThreadGroup>;

}  // namespace threadvitals::watch
