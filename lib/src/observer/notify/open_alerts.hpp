#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "observer/base/clock.hpp"
#include "observer/model/held_finding.hpp"
#include "observer/model/process_status.hpp"
#include "observer/notify/alert.hpp"

namespace threadvitals::notify {

/// What has happened to a process of the service, for which findings may have cleared.
enum class Change { look, death, unwatched };

/// What one Alertmanager has been told, and must be told. There is an alert for each service, kind and pool,
/// with the newest incident. It reads no clock, and is not thread-safe.
class OpenAlerts {
 public:
  using TimePoint = base::Clock::time_point;

  /// Trouble that comes back within `incident_interval` gets no new incident, so its alert is kept that long.
  explicit OpenAlerts(std::chrono::milliseconds incident_interval) : incident_interval_(incident_interval) {}

  /// If there are too many, the least grave is dropped.
  void add(const model::IncidentEntry& incident, const std::string& file, TimePoint now);
  /// Takes all that holds in a service. Its other alerts end soon, and those that are back fire again.
  void follow(const std::string& process, std::span<const model::HeldFinding> holding, Change change,
              TimePoint now, model::Time wall_time);
  /// A pool that still rejects is exhausted, though no look may catch it full.
  void note_rejection(const std::string& process, const std::string& pool, TimePoint now);

  /// Takes the alerts that must be posted. Call `settle` with the result before the next call.
  std::vector<Alert> take_due(TimePoint now, model::Time wall_time);
  void settle(bool delivered, TimePoint now);

  bool empty() const { return alerts_.empty(); }

  /// By service.
  std::map<std::string, model::Notifications> counts;

 private:
  using Key = std::tuple<std::string, model::Kind, std::string>;

  struct Open {
    Alert alert;
    TimePoint added;
    /// Nothing while its finding holds.
    std::optional<TimePoint> cleared;
    /// False if it was never seen to hold, or ended with its process.
    bool cleared_by_itself = false;
    /// How long after `cleared` it ends.
    std::chrono::seconds grace{0};
    std::optional<TimePoint> first_delivered;
    TimePoint last_delivered;
    std::optional<TimePoint> ended;
    /// Alertmanager does not know it as it is now.
    bool is_changed = true;
    bool is_in_flight = false;
  };

  static void end_if_over(Open& open, TimePoint now);

  const std::chrono::milliseconds incident_interval_;
  std::map<Key, Open> alerts_;
  /// The alerts that would be firing if their findings had incidents.
  std::set<Key> holding_;
};

}  // namespace threadvitals::notify
