#pragma once

#include <map>
#include <string>
#include <utility>

#include "observer/base/clock.hpp"
#include "observer/model/finding.hpp"

namespace threadvitals::incident {

/// Admits a few events of each kind and pool in an interval, which starts with the first. Not thread-safe.
class RateLimit {
 public:
  explicit RateLimit(base::Clock::duration interval, std::size_t burst = 1)
      : interval_(interval), burst_(burst) {}

  /// `pid` is for `allow_another`.
  bool admit(model::Kind kind, const std::string& pool, base::Clock::time_point now, int pid = 0) {
    if (now - swept_ >= interval_) {
      // So that pools that have gone are forgotten.
      std::erase_if(windows_, [&](const auto& each) { return now >= each.second.end; });
      swept_ = now;
    }
    Window& window = windows_[{kind, pool}];
    if (now >= window.end) window = {.end = now + interval_, .allowed = burst_};
    if (window.admitted == window.allowed) return false;
    ++window.admitted;
    window.pid = pid;
    return true;
  }

  /// Each interval whose last event was that process's admits one more, up to `most` in all.
  void allow_another(int pid, std::size_t most) {
    for (auto& [key, window] : windows_) {
      if (window.pid == pid && window.admitted == window.allowed && window.allowed < most) ++window.allowed;
    }
  }

 private:
  struct Window {
    base::Clock::time_point end = base::Clock::time_point::min();
    std::size_t allowed = 0;
    std::size_t admitted = 0;
    int pid = 0;
  };

  base::Clock::duration interval_;
  std::size_t burst_;
  std::map<std::pair<model::Kind, std::string>, Window> windows_;
  base::Clock::time_point swept_;
};

}  // namespace threadvitals::incident
