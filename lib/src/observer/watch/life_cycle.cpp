#include "observer/watch/life_cycle.hpp"

#include <algorithm>
#include <utility>

namespace threadvitals::watch {
namespace {

/// The ledger shows these even when no stack can be read.
bool comes_from_ledger(const model::Finding& finding) {
  return !finding.pool.empty() && !model::is_graver(finding.kind, model::Kind::halted_key);
}

void add_missing(std::vector<int>& ids, const std::vector<int>& more) {
  const std::set<int> known(ids.begin(), ids.end());
  std::ranges::copy_if(more, std::back_inserter(ids), [&](int id) { return !known.contains(id); });
}

}  // namespace

std::set<LifeCycle::Part> LifeCycle::parts_of(const model::Finding& finding,
                                              std::span<const model::Pool> pools) {
  std::set<Part> parts;
  if (finding.kind != model::Kind::stuck_task && finding.kind != model::Kind::halted_key) return parts;
  const auto pool = std::ranges::find(pools, finding.pool, &model::Pool::name);
  if (pool == pools.end()) return parts;
  if (finding.kind == model::Kind::stuck_task) {
    for (const model::Worker& worker : pool->workers) {
      if (worker.task && model::is_stuck(*pool, worker))
        parts.emplace(pool->id, worker.namespace_thread_id, worker.task->serial, "");
    }
  } else if (pool->group) {
    for (const model::Key& key : pool->group->deepest_keys) {
      if (key.halted_seconds) parts.emplace(pool->id, 0, 0, key.name);
    }
  }
  return parts;
}

std::vector<model::HeldFinding> LifeCycle::update(int pid, const Look& look, model::Time now) {
  const std::lock_guard lock(mutex_);
  std::set<model::FindingId> shown;
  for (const model::Finding& finding : look.findings) {
    const auto [id, is_first] = shown.insert(model::id_of(finding));
    if (!is_first) continue;
    Sighting sighting{finding, parts_of(finding, look.pools), look.checked};
    Entry& entry = entries_.try_emplace(*id, Entry{.since = now}).first->second;
    std::swap(entry.by_pid[pid], sighting);
    if (entry.raise == 0 || !std::ranges::includes(sighting.parts, entry.by_pid[pid].parts)) {
      entry.raise = ++raises_;
      entry.raised_by = pid;
    }
  }

  std::vector<model::HeldFinding> holding;
  for (auto& [id, entry] : entries_) {
    const auto own = entry.by_pid.find(pid);
    // A look that checks less than the one which showed a finding does not show that it has cleared.
    if (own != entry.by_pid.end() && !shown.contains(id) &&
        (look.checked || !own->second.checked || comes_from_ledger(own->second.finding))) {
      entry.by_pid.erase(own);
    }
    if (entry.by_pid.empty()) continue;
    if (!entry.by_pid.contains(entry.raised_by)) entry.raised_by = entry.by_pid.begin()->first;
    holding.push_back({entry.by_pid[entry.raised_by].finding, entry.raised_by, entry.raise});
  }
  std::erase_if(entries_, [](const auto& each) { return each.second.by_pid.empty(); });
  std::ranges::stable_sort(holding, model::is_graver,
                           [](const model::HeldFinding& held) { return held.finding.kind; });
  return holding;
}

void LifeCycle::add_to(model::ProcessStatus& status) const {
  const std::lock_guard lock(mutex_);
  std::map<model::FindingId, std::size_t> places;
  for (model::Finding& finding : std::exchange(status.findings, {})) {
    const model::FindingId id = model::id_of(finding);
    if (!entries_.contains(id) && !comes_from_ledger(finding)) continue;
    if (const auto [place, is_first] = places.try_emplace(id, status.findings.size()); is_first) {
      status.findings.push_back(std::move(finding));
    } else {
      add_missing(status.findings[place->second].thread_ids, finding.thread_ids);
      add_missing(status.findings[place->second].waiting_thread_ids, finding.waiting_thread_ids);
    }
  }
  for (const auto& [id, entry] : entries_) status.held_since.emplace(id, entry.since);
}

}  // namespace threadvitals::watch
