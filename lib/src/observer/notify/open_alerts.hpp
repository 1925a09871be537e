#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "observer/base/clock.hpp"
#include "observer/model/process_status.hpp"
#include "observer/notify/alert.hpp"

namespace threadvitals::notify {

/// The alerts that are firing, or whose end Alertmanager has not been told of. There is one for each process,
/// kind and pool, with the newest incident. It reads no clock, and is not thread-safe.
class OpenAlerts {
 public:
  using TimePoint = base::Clock::time_point;

  static constexpr std::size_t most_alerts = 256;
  /// As in Prometheus: a firing alert is sent again each minute, and ends by itself after four.
  static constexpr std::chrono::minutes resend_after{1};
  static constexpr std::chrono::minutes valid_for{4};
  /// How long an alert whose trouble is over waits for an Alertmanager that does not take it.
  static constexpr std::chrono::minutes give_up_after{15};

  /// Trouble that comes back within `incident_interval` of its incident gets no new one, so it is looked for.
  explicit OpenAlerts(std::chrono::milliseconds incident_interval = {})
      : incident_interval_(incident_interval) {}

  /// If there are too many, the least grave is dropped.
  void add(const model::IncidentEntry& incident, std::string file, TimePoint now);

  /// Ends the alerts whose findings are over, and fires again those whose findings are back.
  void review(std::span<const model::ProcessStatus> statuses, TimePoint now);

  /// Takes the alerts that must be posted. Call `settle` with the result before the next call.
  std::vector<Alert> take_due(TimePoint now, model::Time wall_time);
  void settle(bool delivered, TimePoint now);

  bool empty() const { return alerts_.empty(); }
  bool needs_review() const { return !alerts_.empty() || !recent_.empty(); }

  /// The counts of a process carry on until it is forgotten.
  model::Notifications counts(const std::string& process) const;
  void forget(const std::string& process) { counts_.erase(process); }

 private:
  using Key = std::tuple<std::string, model::Kind, std::string>;

  struct Open {
    Alert alert;
    TimePoint last_held;
    /// False until a status has shown its finding, which the incident's own dump can find first.
    bool was_seen = false;
    std::optional<std::uint64_t> rejections;
    std::optional<TimePoint> first_delivered;
    TimePoint last_delivered;
    std::optional<TimePoint> ended;
    /// Alertmanager does not know it as it is now.
    bool is_changed = true;
    bool is_in_flight = false;
  };

  struct Recent {
    model::IncidentEntry incident;
    TimePoint added;
  };

  static Key key_of(const model::IncidentEntry& incident);
  static bool holds(Open& open, const model::ProcessStatus& status);
  void fire(const model::IncidentEntry& incident, std::string file, TimePoint now);
  void reopen(std::span<const model::ProcessStatus> statuses, TimePoint now);

  const std::chrono::milliseconds incident_interval_;
  std::map<Key, Recent> recent_;
  std::map<Key, Open> alerts_;
  std::map<std::string, model::Notifications> counts_;
};

}  // namespace threadvitals::notify
