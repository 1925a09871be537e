// An incident as an alert of Alertmanager's API. Pure functions.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "observer/model/incident.hpp"

namespace threadvitals::notify {

using Labels = std::map<std::string, std::string>;

/// Reads "NAME=VALUE,NAME=VALUE". Throws std::invalid_argument, naming what is wrong.
Labels parse_labels(std::string_view text);

struct Alert {
  /// It has no id if trouble has come back too soon for a new incident.
  model::IncidentEntry incident;
  /// The incident's readable file; empty if it has none.
  std::string file;
  model::Time starts_at;
  /// In the future while it is firing.
  model::Time ends_at;
};

/// What all of an observer's alerts share.
struct Sender {
  std::string host;
  /// Of its HTTP server; empty if it has none.
  std::string url;
  /// The user's own, which win over `instance` and `severity`.
  Labels labels;
};

/// The `pool` label. As in the shipped rules, the kinds that concern a whole process have none.
std::string pool_label(model::Kind kind, const std::string& pool);

/// The body of a post to /api/v2/alerts.
std::string alerts_json(std::span<const Alert> alerts, const Sender& sender);

}  // namespace threadvitals::notify
