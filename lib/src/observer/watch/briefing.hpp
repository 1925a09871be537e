#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "observer/base/clock.hpp"
#include "observer/model/dump.hpp"
#include "observer/model/process_status.hpp"

namespace threadvitals::watch {

/// What a person who watches a process is told beyond the scan: its findings with their present causes, the
/// summary and the next tasks, all from one dump. So they are kept up only while someone asks, for at most 1%
/// of a core. Any thread may call `want` and `add_to`.
class Briefing {
 public:
  /// Returns nothing if another dump is under way.
  using TakeDump = std::function<std::optional<model::Dump>()>;

  void want(base::Clock::time_point now);
  bool is_wanted(base::Clock::time_point now) const;

  /// The watch loop calls this once a second, with all the findings that hold.
  void refresh(std::span<const model::Finding> findings, base::Clock::time_point now,
               const TakeDump& take_dump);

  void add_to(model::ProcessStatus& status) const;

 private:
  /// Returns whether a dump is due.
  bool follow(std::span<const model::Finding> findings, base::Clock::time_point now);

  /// When the next dump is affordable. Only the watch loop uses it.
  base::Clock::time_point affordable_at_;

  mutable std::mutex mutex_;
  std::set<model::FindingId> held_;
  base::Clock::time_point wanted_until_;
  /// When the next dump is due even if no finding needs a cause.
  base::Clock::time_point stale_at_;

  // From the last dump. A cause goes as soon as its finding does, so that it never explains a later one.
  std::map<model::FindingId, model::Finding> causes_;
  std::map<std::string, std::vector<std::string>> next_tasks_;
  std::vector<std::string> summary_;
  std::optional<model::Time> summary_time_;
  std::optional<std::uint32_t> owner_;
};

}  // namespace threadvitals::watch
