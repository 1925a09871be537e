#pragma once

#include <map>
#include <string>
#include <vector>

#include "observer/base/clock.hpp"
#include "observer/model/process_status.hpp"

namespace threadvitals::watch {

/// The totals of a process's thread groups, capped in number. Not thread-safe.
class ThreadGroups {
 public:
  static constexpr std::size_t most_groups = 200;
  static constexpr std::chrono::minutes retention{5};

  /// Adds a thread to the group of that name, or to `other` if there is no room for one more.
  /// The group stays where it is until its last thread has left.
  model::ThreadGroup& join(const std::string& name) {
    const bool room = groups_.size() < most_groups || groups_.contains(name);
    const auto entry = groups_.try_emplace(room ? name : "other").first;
    entry->second.totals.name = entry->first;
    ++entry->second.members;
    return entry->second.totals;
  }

  void leave(const model::ThreadGroup& group, base::Clock::time_point now) {
    Entry& entry = groups_.at(group.name);
    --entry.members;
    entry.last_left = now;
  }

  /// Drops the groups that have been empty for long enough, and sets the others' counts by state to 0.
  void start_count(base::Clock::time_point now) {
    std::erase_if(groups_, [now](const auto& entry) {
      return entry.second.members == 0 && now - entry.second.last_left >= retention;
    });
    for (auto& [name, entry] : groups_) {
      entry.totals.running = entry.totals.sleeping = entry.totals.uninterruptible = entry.totals.stopped = 0;
      for (auto& [kind, count] : entry.totals.waiting) count = 0;
      entry.totals.longest_lock_wait_seconds = 0;
    }
  }

  std::vector<model::ThreadGroup> totals() const {
    std::vector<model::ThreadGroup> all;
    all.reserve(groups_.size());
    for (const auto& [name, entry] : groups_) all.push_back(entry.totals);
    return all;
  }

 private:
  struct Entry {
    model::ThreadGroup totals;
    std::size_t members = 0;
    base::Clock::time_point last_left;
  };

  std::map<std::string, Entry> groups_;
};

}  // namespace threadvitals::watch
