#include "observer/incident/recorded_findings.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace threadvitals::incident {
namespace {

/// How many incidents of one hang a service that keeps restarting has in one interval.
constexpr std::size_t most_in_crash_loop = 4;

/// The ledger's events raise its incidents.
bool is_pool_exhaustion(const model::Finding& finding) {
  return finding.kind == model::Kind::exhaustion && finding.listener.empty();
}

}  // namespace

RecordedFindings::RecordedFindings(base::Clock::duration dump_interval, std::shared_ptr<Peers> peers)
    : peers_(peers ? std::move(peers) : std::make_shared<Peers>()), limit_(dump_interval) {
  const std::lock_guard lock(peers_->mutex);
  peers_->all.insert(this);
}

RecordedFindings::~RecordedFindings() {
  const std::lock_guard lock(peers_->mutex);
  peers_->all.erase(this);
}

RecordedFindings::Entry& RecordedFindings::entry_of(const model::Finding& finding, int pid, TimePoint now) {
  Entry& entry = entries_[model::id_of(finding)];
  // The watch sees at once what the ledger shows, but a hang may need a sweep of thousands of threads.
  entry.expires = now + std::chrono::seconds(is_hang(finding.kind) ? 60 : 2);
  entry.pid = pid;
  return entry;
}

void RecordedFindings::expire(TimePoint now) {
  std::erase_if(entries_,
                [&](const auto& each) { return each.second.raise == 0 && now >= each.second.expires; });
}

bool RecordedFindings::joins_another(const model::Finding& finding, Entry& entry) {
  std::set<model::Cause> causes = finding.further_causes;
  if (const model::Cause own = model::cause_of(finding)) causes.insert(own);
  entry.teller = this;
  if (causes.empty()) return false;
  entry.causes = std::move(causes);
  const model::FindingId id = model::id_of(finding);
  // A dead owner's id is that of its own PID namespace, and an inode's number that of its own device.
  const bool is_local =
      finding.kind == model::Kind::abandoned_lock || finding.shared_cause.type == model::Cause::Type::file;
  for (const RecordedFindings* service : peers_->all) {
    if (is_local && service != this) continue;
    for (const auto& [other_id, other] : service->entries_) {
      if (!other.told_by || model::is_graver(id.kind, other.told_by->kind) ||
          std::ranges::find_first_of(entry.causes, other.causes) == entry.causes.end())
        continue;
      if (service != this && other_id.kind == model::Kind::abandoned_lock) continue;
      // Its own earlier incident does not count, since a pool's next stuck task may be another matter. Nor
      // does it through a service that has left the telling to this one.
      if (&other == &entry || (other.teller == this && (service != this || other.told_by == id))) continue;
      entry.told_by = other.told_by;
      entry.teller = other.teller;
      pass_on_followers(id, entry);
      return true;
    }
  }
  return false;
}

void RecordedFindings::pass_on_followers(const model::FindingId& id, const Entry& joined) {
  for (RecordedFindings* service : peers_->all) {
    for (auto& [other_id, other] : service->entries_) {
      if (other.teller != this || other.told_by != id) continue;
      other.told_by = joined.told_by;
      other.teller = joined.teller;
    }
  }
}

bool RecordedFindings::is_due(const model::Finding& finding, Entry& entry, int pid, TimePoint now) {
  entry.is_held_back = false;
  if (is_pool_exhaustion(finding) || joins_another(finding, entry)) return false;
  entry.is_held_back = !limit_.admit(finding.kind, finding.pool, now, is_hang(finding.kind) ? pid : 0);
  if (!entry.is_held_back) entry.told_by = model::id_of(finding);
  return !entry.is_held_back;
}

RecordedFindings::Decision RecordedFindings::follow(std::span<const model::HeldFinding> holding, int pid,
                                                    TimePoint now) {
  std::set<model::FindingId> ids;
  for (const model::HeldFinding& held : holding) ids.insert(model::id_of(held.finding));
  const std::lock_guard lock(peers_->mutex);
  expire(now);
  std::erase_if(entries_,
                [&](const auto& each) { return each.second.raise != 0 && !ids.contains(each.first); });

  Decision decision;
  for (const model::HeldFinding& held : holding) {
    if (held.pid != pid) continue;
    Entry& entry = entry_of(held.finding, pid, now);
    const std::uint64_t before = std::exchange(entry.raise, held.raise);
    const bool was_held_back = before != 0 && entry.is_held_back;
    const bool is_decided = before == 0 ? entry.told_by.has_value() : before == held.raise && !was_held_back;
    if (is_decided) continue;
    if (is_due(held.finding, entry, pid, now)) decision.due.push_back(held.finding);
    if (entry.is_held_back && !was_held_back) decision.held_back.push_back(held.finding);
  }
  return decision;
}

std::vector<model::Finding> RecordedFindings::take_new(std::span<const model::Finding> findings, int pid,
                                                       TimePoint now) {
  const std::lock_guard lock(peers_->mutex);
  expire(now);
  std::vector<model::Finding> due;
  for (const model::Finding& finding : findings) {
    if (entries_.contains(model::id_of(finding))) continue;
    if (is_due(finding, entry_of(finding, pid, now), pid, now)) due.push_back(finding);
  }
  return due;
}

bool RecordedFindings::admit(model::Kind kind, const std::string& pool, TimePoint now) {
  const std::lock_guard lock(peers_->mutex);
  return limit_.admit(kind, pool, now);
}

bool RecordedFindings::confirm(const model::Finding& finding, int pid, TimePoint now) {
  const std::lock_guard lock(peers_->mutex);
  // One that has cleared meanwhile must not be remembered, or its next raise would pass for this one.
  const bool is_kept = is_pool_exhaustion(finding) || entries_.contains(model::id_of(finding));
  Entry cleared;
  Entry& entry = is_kept ? entry_of(finding, pid, now) : cleared;
  if (joins_another(finding, entry)) return false;
  entry.told_by = model::id_of(finding);
  return true;
}

void RecordedFindings::forget(int pid) {
  const std::lock_guard lock(peers_->mutex);
  std::erase_if(entries_, [&](const auto& each) { return each.second.raise == 0 && each.second.pid == pid; });
  limit_.allow_another(pid, most_in_crash_loop);
}

}  // namespace threadvitals::incident
