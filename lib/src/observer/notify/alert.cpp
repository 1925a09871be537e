#include "observer/notify/alert.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "observer/base/fields.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/printable.hpp"
#include "plain_text.hpp"

namespace threadvitals::notify {
namespace {

/// The rule in deploy/prometheus/alerts.yml that fires for the same trouble.
struct Rule {
  std::string_view name;
  const char* severity;
  bool has_pool;
};

/// By `model::Kind`.
constexpr std::array<Rule, model::all_kinds.size()> rules{{{"ThreadvitalsPoolExhausted", "warning", true},
                                                           {"ThreadvitalsWorkersDying", "warning", true},
                                                           {"ThreadvitalsTaskStuck", "warning", true},
                                                           {"ThreadvitalsPoolStarved", "critical", true},
                                                           {"ThreadvitalsDeadlock", "critical", false},
                                                           {"ThreadvitalsAbandonedLock", "critical", false},
                                                           {"ThreadvitalsUncleanExit", "warning", false},
                                                           {"ThreadvitalsKeyHalted", "critical", true},
                                                           {"ThreadvitalsStall", "warning", false}}};

const Rule& rule_of(const model::IncidentEntry& incident) {
  static constexpr Rule clients_waiting{"ThreadvitalsClientsWaiting", "critical", false};
  const bool is_of_listener = incident.kind == model::Kind::exhaustion && incident.pool.empty();
  return is_of_listener ? clients_waiting : rules.at(static_cast<std::size_t>(incident.kind));
}

std::string runbook_of(const Rule& rule) { return "docs/alerts.md#" + lowercase(rule.name); }

bool is_label_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, is_allowed);
}

Labels labels_of(const model::IncidentEntry& incident, const Sender& sender) {
  const Rule& rule = rule_of(incident);
  const std::string port = sender.url.empty() ? "" : sender.url.substr(sender.url.rfind(':'));
  Labels labels = sender.labels;
  labels.emplace("instance", sender.host + port);
  labels.emplace("severity", rule.severity);
  labels["alertname"] = rule.name;
  labels["process"] = incident.process;
  if (rule.has_pool && !incident.pool.empty()) labels["pool"] = incident.pool;
  // With the very labels of the rule's alert, each would overwrite and resolve the other.
  labels["source"] = "threadvitals";
  for (auto& [name, value] : labels) value = render::valid_utf8(value);
  return labels;
}

}  // namespace

Labels parse_labels(std::string_view text) {
  Labels labels;
  while (!text.empty()) {
    std::string_view pair = trimmed(base::take_until(text, ','));
    if (pair.empty()) continue;
    const std::string shown = '"' + render::printable(pair) + '"';
    const std::string name(trimmed(base::take_until(pair, '=')));
    std::string_view value = trimmed(pair);
    if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"'))
      value = value.substr(1, value.size() - 2);
    if (!is_label_name(name) || value.empty())
      throw std::invalid_argument(shown + " is not NAME=VALUE, with a name of letters, digits and _");
    if (name == "alertname" || name == "process" || name == "pool" || name == "source")
      throw std::invalid_argument(shown + " sets a label that tells the alerts apart");
    labels[name] = value;
  }
  return labels;
}

std::string pool_label(model::Kind kind, const std::string& pool) {
  return rules.at(static_cast<std::size_t>(kind)).has_pool ? pool : "";
}

std::string alerts_json(std::span<const Alert> alerts, const Sender& sender) {
  nlohmann::json all = nlohmann::json::array();
  for (const Alert& alert : alerts) {
    const model::IncidentEntry& incident = alert.incident;
    const bool is_recorded = !incident.id.empty();
    const std::string link =
        sender.url.empty() ? "" : sender.url + (is_recorded ? "/incidents/" + incident.id : "/");
    std::string description =
        incident.process + " (pid " + std::to_string(incident.pid) + ") on " + sender.host + '.';
    if (!link.empty())
      description += (is_recorded ? " The incident is at " : " It is back; see ") + link + " .";
    if (!alert.file.empty()) description += " Its file there is " + alert.file + " .";

    nlohmann::json& one = all.emplace_back();
    one["labels"] = labels_of(incident, sender);
    one["annotations"] = Labels{{"summary", render::printable(incident.summary)},
                                {"description", render::printable(description)},
                                {"incident", incident.id},
                                {"runbook", runbook_of(rule_of(incident))}};
    one["startsAt"] = model::time_text(alert.starts_at);
    one["endsAt"] = model::time_text(alert.ends_at);
    if (!link.empty()) one["generatorURL"] = render::valid_utf8(link);
  }
  return all.dump();
}

}  // namespace threadvitals::notify
