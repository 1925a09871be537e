#include "observer/notify/open_alerts.hpp"

#include <algorithm>
#include <utility>

namespace threadvitals::notify {
namespace {

using namespace std::chrono_literals;

/// How long an alert fires at least, once it has been delivered. Alertmanager tells nobody of an alert that
/// ends within its `group_wait`, which is right only for trouble that was seen to clear by itself. A death
/// fires as long as its rule does.
std::chrono::seconds least_firing(model::Kind kind, bool has_cleared = false) {
  if (kind == model::Kind::worker_death || kind == model::Kind::unclean_exit) return 10min;
  return has_cleared && kind != model::Kind::exhaustion ? 0min : 1min;
}

const model::Finding* finding_like(const model::IncidentEntry& incident, const model::ProcessStatus& status) {
  const auto found = std::ranges::find_if(status.findings, [&](const model::Finding& finding) {
    return finding.kind == incident.kind &&
           pool_label(finding.kind, finding.pool) == pool_label(incident.kind, incident.pool);
  });
  return found != status.findings.end() ? &*found : nullptr;
}

bool needs_stacks(model::Kind kind) {
  return kind == model::Kind::deadlock || kind == model::Kind::abandoned_lock || kind == model::Kind::stall ||
         kind == model::Kind::starvation;
}

}  // namespace

void OpenAlerts::add(const model::IncidentEntry& incident, std::string file, TimePoint now) {
  if (recent_.size() < most_alerts) recent_.insert_or_assign(key_of(incident), Recent{incident, now});
  fire(incident, std::move(file), now);
}

OpenAlerts::Key OpenAlerts::key_of(const model::IncidentEntry& incident) {
  return {incident.process, incident.kind, pool_label(incident.kind, incident.pool)};
}

void OpenAlerts::fire(const model::IncidentEntry& incident, std::string file, TimePoint now) {
  const auto [entry, is_new] = alerts_.try_emplace(key_of(incident));
  const model::Time starts_at = is_new || entry->second.ended ? incident.time : entry->second.alert.starts_at;
  entry->second = {.alert = {.incident = incident, .file = std::move(file), .starts_at = starts_at},
                   .last_held = now};
  if (alerts_.size() <= most_alerts) return;

  const auto least_grave = std::ranges::max_element(
      alerts_, model::is_graver, [](const auto& each) { return each.second.alert.incident.kind; });
  ++counts_[least_grave->second.alert.incident.process].dropped;
  alerts_.erase(least_grave);
}

bool OpenAlerts::holds(Open& open, const model::ProcessStatus& status) {
  const model::IncidentEntry& incident = open.alert.incident;
  // A process that could not be checked is not known to have recovered.
  if (needs_stacks(incident.kind) && !status.unchecked.empty()) return true;
  bool still_rejects = false;
  for (const model::Pool& pool : status.pools) {
    if (incident.kind != model::Kind::exhaustion || pool.name != incident.pool) continue;
    const std::uint64_t rejections = pool.rejected.exhausted;
    still_rejects = std::exchange(open.rejections, rejections).value_or(rejections) != rejections;
  }
  return still_rejects || finding_like(incident, status) != nullptr;
}

void OpenAlerts::reopen(std::span<const model::ProcessStatus> statuses, TimePoint now) {
  for (const auto& [key, recent] : recent_) {
    if (alerts_.contains(key)) continue;
    const auto status = std::ranges::find(statuses, recent.incident.process, &model::ProcessStatus::process);
    const model::Finding* finding =
        status != statuses.end() ? finding_like(recent.incident, *status) : nullptr;
    if (finding == nullptr) continue;
    // The earlier incident may have had another cause, so this does not link to it.
    fire(
        {.kind = finding->kind,
         .process = status->process,
         .pool = finding->pool,
         .time = recent.incident.time + std::chrono::duration_cast<model::Time::duration>(now - recent.added),
         .summary = finding->summary,
         .pid = status->pid},
        "", now);
  }
  std::erase_if(recent_, [&](const auto& each) { return now - each.second.added >= incident_interval_; });
}

void OpenAlerts::review(std::span<const model::ProcessStatus> statuses, TimePoint now) {
  reopen(statuses, now);
  for (auto& [key, open] : alerts_) {
    if (open.ended) continue;
    const model::IncidentEntry& incident = open.alert.incident;
    const auto status = std::ranges::find_if(statuses, [&](const model::ProcessStatus& each) {
      return each.process == incident.process && each.pid == incident.pid;
    });
    const bool is_gone = status == statuses.end();
    if (!is_gone && holds(open, *status)) {
      open.last_held = now;
      open.was_seen = true;
      continue;
    }
    // A finding can be missing from one scan, and a pool can be full only now and then.
    const auto grace = open.was_seen && incident.kind != model::Kind::exhaustion ? 3s : 30s;
    if (!is_gone && now - open.last_held < grace) continue;
    if (!open.first_delivered) continue;
    // One that was over before it could be delivered is news all the same.
    const bool has_cleared = !is_gone && *open.first_delivered - open.last_held < grace;
    if (now - *open.first_delivered >= least_firing(incident.kind, has_cleared)) {
      open.ended = now;
      open.is_changed = true;
      open.is_in_flight = false;
    }
  }
  std::erase_if(alerts_, [&](const auto& each) {
    const Open& open = each.second;
    const bool is_hopeless = open.is_changed && now - open.ended.value_or(open.last_held) >= give_up_after;
    if (is_hopeless) ++counts_[open.alert.incident.process].dropped;
    return is_hopeless;
  });
}

std::vector<Alert> OpenAlerts::take_due(TimePoint now, model::Time wall_time) {
  std::vector<Alert> due;
  for (auto& [key, open] : alerts_) {
    if (!open.is_changed && now - open.last_delivered < resend_after) continue;
    TimePoint end = now + valid_for;
    // The observer may end with its process, and the alert must then last without it.
    end = std::max(end, open.first_delivered.value_or(now) + least_firing(open.alert.incident.kind));
    Alert& alert = due.emplace_back(open.alert);
    // Alertmanager refuses an alert that ends before it starts, as it may when the clock is set back.
    alert.ends_at = std::max(alert.starts_at, wall_time + (open.ended.value_or(end) - now));
    open.is_in_flight = true;
  }
  return due;
}

void OpenAlerts::settle(bool delivered, TimePoint now) {
  for (auto entry = alerts_.begin(); entry != alerts_.end();) {
    Open& open = entry->second;
    const bool was_posted = std::exchange(open.is_in_flight, false);
    if (was_posted) {
      model::Notifications& counts = counts_[open.alert.incident.process];
      ++(delivered ? counts.sent : counts.failed);
    }
    if (was_posted && delivered) {
      open.is_changed = false;
      open.last_delivered = now;
      open.first_delivered = open.first_delivered.value_or(now);
    }
    entry = open.ended && !open.is_changed ? alerts_.erase(entry) : std::next(entry);
  }
}

model::Notifications OpenAlerts::counts(const std::string& process) const {
  const auto found = counts_.find(process);
  return found != counts_.end() ? found->second : model::Notifications();
}

}  // namespace threadvitals::notify
