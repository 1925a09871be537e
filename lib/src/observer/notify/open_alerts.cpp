#include "observer/notify/open_alerts.hpp"

#include <algorithm>
#include <utility>

namespace threadvitals::notify {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_alerts = 256;
/// As in Prometheus: a firing alert is sent again each minute, and ends by itself after four.
constexpr base::Clock::duration resend_after = 1min;
constexpr auto valid_for = 4min;
/// Alertmanager ignores an end that is still to come by its own clock, and ours may be ahead. So the end is
/// sent again, at pauses that double, until the alert would have ended by itself.
constexpr base::Clock::duration first_resend_of_end = 5s;
/// How long an alert whose trouble is over waits for an Alertmanager that does not take it.
constexpr auto give_up_after = 15min;
/// A finding can be missing from one look.
constexpr auto short_grace = 3s;
/// A pool can be full only now and then, and a capture can show a finding long before it is raised. This also
/// outlasts an observer that is stopping, which must not resolve what still holds.
constexpr auto long_grace = 30s;

/// How long an alert fires at least, once it has been delivered. Alertmanager tells nobody of an alert that
/// ends within its `group_wait`, which is right only for trouble that was seen to clear by itself. A death
/// fires as long as its rule does.
std::chrono::seconds least_firing(model::Kind kind, bool has_cleared = false) {
  if (kind == model::Kind::worker_death || kind == model::Kind::unclean_exit) return 10min;
  return has_cleared && kind != model::Kind::exhaustion ? 0min : 1min;
}

}  // namespace

void OpenAlerts::add(const model::IncidentEntry& incident, const std::string& file, TimePoint now) {
  const auto [entry, is_new] =
      alerts_.try_emplace({incident.process, incident.kind, pool_label(incident.kind, incident.pool)});
  Open& open = entry->second;
  const model::Time starts_at = is_new || open.ended ? incident.time : open.alert.starts_at;
  open = {.alert = {incident, file, starts_at}, .added = now, .grace = long_grace};
  if (!holding_.contains(entry->first)) open.cleared = now;
  if (alerts_.size() <= most_alerts) return;

  auto least = std::ranges::find_if(alerts_, [](const auto& each) { return each.second.ended.has_value(); });
  if (least == alerts_.end()) {
    least = std::ranges::max_element(alerts_, model::is_graver,
                                     [](const auto& each) { return each.second.alert.incident.kind; });
  }
  if (!least->second.ended || least->second.is_changed)
    ++counts[least->second.alert.incident.process].dropped;
  alerts_.erase(least);
}

void OpenAlerts::follow(const std::string& process, std::span<const model::HeldFinding> holding,
                        Change change, TimePoint now, model::Time wall_time) {
  holding_.erase(holding_.lower_bound({process, {}, {}}), holding_.lower_bound({process + '\0', {}, {}}));
  for (const model::HeldFinding& held : holding)
    holding_.emplace(process, held.finding.kind, pool_label(held.finding.kind, held.finding.pool));
  for (auto entry = alerts_.lower_bound({process, {}, {}});
       entry != alerts_.end() && std::get<0>(entry->first) == process; ++entry) {
    const model::Kind kind = std::get<1>(entry->first);
    Open& open = entry->second;
    const auto held = std::ranges::find_if(holding, [&](const model::HeldFinding& each) {
      return each.finding.kind == kind && pool_label(kind, each.finding.pool) == std::get<2>(entry->first);
    });
    if (held == holding.end()) {
      if (open.cleared) continue;
      open.cleared = now;
      open.cleared_by_itself = change == Change::look;
      open.grace = change == Change::unwatched || kind == model::Kind::exhaustion ? long_grace : short_grace;
    } else if (open.ended) {
      // The earlier incident may have had another cause, so this does not link to it.
      const model::IncidentEntry again{.kind = kind,
                                       .process = process,
                                       .pool = held->finding.pool,
                                       .summary = held->finding.summary,
                                       .pid = held->pid};
      open = {.alert = {again, "", wall_time}, .added = open.added};
    } else {
      open.cleared.reset();
    }
  }
}

void OpenAlerts::note_rejection(const std::string& process, const std::string& pool, TimePoint now) {
  const auto entry = alerts_.find({process, model::Kind::exhaustion, pool});
  if (entry != alerts_.end() && entry->second.cleared && !entry->second.ended) entry->second.cleared = now;
}

void OpenAlerts::end_if_over(Open& open, TimePoint now) {
  if (open.ended || !open.cleared || !open.first_delivered || now - *open.cleared < open.grace) return;
  // One that was over before it could be delivered is news all the same.
  const bool has_cleared = open.cleared_by_itself && *open.first_delivered - *open.cleared < open.grace;
  if (now - *open.first_delivered < least_firing(open.alert.incident.kind, has_cleared)) return;
  open.ended = now;
  open.is_changed = true;
}

std::vector<Alert> OpenAlerts::take_due(TimePoint now, model::Time wall_time) {
  std::erase_if(alerts_, [&](const auto& each) {
    const Open& open = each.second;
    if (!open.is_changed)
      return open.ended && now - *open.ended >= valid_for && now - open.added >= incident_interval_;
    const bool is_hopeless = open.cleared && now - open.ended.value_or(*open.cleared) >= give_up_after;
    if (is_hopeless) ++counts[open.alert.incident.process].dropped;
    return is_hopeless;
  });
  std::vector<Alert> due;
  for (auto& [key, open] : alerts_) {
    end_if_over(open, now);
    // The observer may end with its process, and the alert must then last without it.
    TimePoint end =
        std::max(now + valid_for, open.first_delivered.value_or(now) + least_firing(std::get<1>(key)));
    bool is_due = now - open.last_delivered >= resend_after;
    if (open.ended) {
      end = *open.ended - short_grace;
      const auto pause = std::clamp(open.last_delivered - *open.ended, first_resend_of_end, resend_after);
      is_due = now - open.last_delivered >= pause && now - *open.ended < valid_for;
    }
    if (!is_due && !open.is_changed) continue;
    Alert& alert = due.emplace_back(open.alert);
    // Alertmanager refuses an alert that ends before it starts, as it may when the clock is set back.
    alert.ends_at = std::max(alert.starts_at, wall_time + (end - now));
    open.is_in_flight = true;
  }
  return due;
}

void OpenAlerts::settle(bool delivered, TimePoint now) {
  for (auto& [key, open] : alerts_) {
    if (!std::exchange(open.is_in_flight, false)) continue;
    model::Notifications& count = counts[open.alert.incident.process];
    ++(delivered ? count.sent : count.failed);
    if (!delivered) continue;
    open.is_changed = false;
    open.last_delivered = now;
    open.first_delivered = open.first_delivered.value_or(now);
  }
}

}  // namespace threadvitals::notify
