#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "observer/base/clock.hpp"
#include "observer/model/finding.hpp"

namespace threadvitals::incident {

/// Admits a few events of each kind and pool in an interval, which starts with the first.
/// Any thread may call it.
class RateLimit {
 public:
  explicit RateLimit(base::Clock::duration interval, std::size_t burst = 1)
      : interval_(interval), burst_(burst) {}

  bool admit(model::Kind kind, const std::string& pool, base::Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    for (; !starts_.empty() && now - starts_.front().first >= interval_; starts_.pop_front()) {
      admitted_.erase(starts_.front().second);
    }
    const auto [entry, added] = admitted_.try_emplace({kind, pool}, 0);
    if (added) starts_.emplace_back(now, entry->first);
    return ++entry->second <= burst_;
  }

 private:
  using Key = std::pair<model::Kind, std::string>;

  base::Clock::duration interval_;
  std::size_t burst_;
  std::mutex mutex_;
  std::map<Key, std::size_t> admitted_;
  /// Oldest first, so that pools that have gone are forgotten.
  std::deque<std::pair<base::Clock::time_point, Key>> starts_;
};

}  // namespace threadvitals::incident
