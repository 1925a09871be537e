#include "observer/incident/reported_findings.hpp"

#include <algorithm>
#include <utility>

namespace threadvitals::incident {
namespace {

std::string kind_and_pool(const model::Finding& finding) {
  return std::string(model::name_of(finding.kind)) + ' ' + finding.pool;
}

/// What tells a finding from the others that hold at the same time.
std::string key_of(const model::Finding& finding) {
  if (!finding.pool.empty()) return kind_and_pool(finding);
  // Waiters pile up behind a lock, and the first of them stays.
  const int first = finding.thread_ids.empty() ? 0 : finding.thread_ids.front();
  return kind_and_pool(finding) +
         std::to_string(finding.root_thread_id != 0 ? finding.root_thread_id : first);
}

/// What tells this occurrence of a finding from the next one. A pool's finding is one occurrence for each of
/// its stuck tasks or halted keys.
std::vector<std::string> occurrences_of(const model::Finding& finding, std::span<const model::Pool> pools) {
  using std::to_string;
  const std::string key = key_of(finding);
  std::vector<std::string> keys{key};
  if (finding.kind != model::Kind::stuck_task && finding.kind != model::Kind::halted_key) return keys;
  const auto pool = std::ranges::find(pools, finding.pool, &model::Pool::name);
  if (pool == pools.end()) return keys;
  const std::string prefix = key + ' ' + to_string(pool->id) + ' ';
  if (finding.kind == model::Kind::stuck_task) {
    for (const model::Worker& worker : pool->workers) {
      if (model::is_stuck(*pool, worker))
        keys.push_back(prefix + to_string(worker.namespace_thread_id) + ' ' + to_string(worker.task->serial));
    }
  } else if (pool->group) {
    for (const model::Key& each : pool->group->deepest_keys) {
      if (each.halted_seconds) keys.push_back(prefix + each.name);
    }
  }
  return keys;
}

/// A capture can show a finding before the watch loop does: by a second if the ledger shows it too, and by
/// many seconds if it needs a sweep of thousands of threads.
int updates_until_seen(model::Kind kind) { return model::is_graver(kind, model::Kind::halted_key) ? 60 : 1; }

/// Counts one call of `update`. True once the thing has ended.
bool count_down(int& updates_left, bool holds) {
  if (holds) updates_left = 0;
  return !holds && updates_left-- == 0;
}

}  // namespace

bool ReportedFindings::Hang::covers(const model::Finding& finding) const {
  // A pool's stuck tasks are one finding with the root of the oldest, though a later one may have another.
  const bool repeats = kind == model::Kind::exhaustion || kind == model::Kind::stuck_task;
  if (repeats && finding.kind == kind && finding.pool == pool) return false;
  return !model::is_graver(finding.kind, kind);
}

void ReportedFindings::forget_ended(std::span<const model::Finding> findings,
                                    std::span<const model::Pool> pools) {
  std::set<std::string> occurrences;
  std::set<std::string> without_root;
  std::set<int> roots;
  for (const model::Finding& finding : findings) {
    for (std::string& key : occurrences_of(finding, pools)) occurrences.insert(std::move(key));
    if (finding.root_thread_id == 0) without_root.insert(kind_and_pool(finding));
    roots.insert(finding.root_thread_id);
  }
  for (auto entry = reported_.begin(); entry != reported_.end();) {
    entry = count_down(entry->second, occurrences.contains(entry->first)) ? reported_.erase(entry)
                                                                          : std::next(entry);
  }
  for (auto entry = hangs_.begin(); entry != hangs_.end();) {
    const bool holds = roots.contains(entry->first) ||
                       std::ranges::any_of(entry->second.members, [&](const std::string& key) {
                         return without_root.contains(key);
                       });
    entry = count_down(entry->second.updates_left, holds) ? hangs_.erase(entry) : std::next(entry);
  }
}

ReportedFindings::Decision ReportedFindings::decide(std::span<const model::Finding> findings,
                                                    std::span<const model::Pool> pools,
                                                    base::Clock::time_point now) {
  std::vector<const model::Finding*> gravest_first;
  for (const model::Finding& finding : findings) {
    if (finding.kind != model::Kind::exhaustion) gravest_first.push_back(&finding);
  }
  std::ranges::stable_sort(gravest_first, model::is_graver, &model::Finding::kind);

  Decision decision;
  std::set<int> roots_due;
  for (const model::Finding* finding : gravest_first) {
    const std::vector<std::string> keys = occurrences_of(*finding, pools);
    if (std::ranges::all_of(keys, [this](const std::string& key) { return reported_.contains(key); }))
      continue;
    const auto hang = hangs_.find(finding->root_thread_id);
    const bool covered = roots_due.contains(finding->root_thread_id) ||
                         (hang != hangs_.end() && hang->second.covers(*finding));
    if (!covered) {
      // One that its interval holds back stays unreported, and has its turn when the interval ends.
      const bool admitted = limit_.admit(finding->kind, finding->pool, now);
      (admitted ? decision.due : decision.held_back).push_back(*finding);
      if (!admitted) continue;
      if (finding->root_thread_id != 0) roots_due.insert(finding->root_thread_id);
    }
    for (const std::string& key : keys) reported_.try_emplace(key, updates_until_seen(finding->kind));
  }
  return decision;
}

ReportedFindings::Decision ReportedFindings::update(std::span<const model::Finding> findings,
                                                    std::span<const model::Pool> pools,
                                                    base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  Decision decision = decide(findings, pools, now);
  forget_ended(findings, pools);
  for (const model::Finding& finding : decision.due) uncaptured_.insert(key_of(finding));

  std::set<std::string> held_back;
  std::erase_if(decision.held_back, [&](const model::Finding& finding) {
    return held_back_.contains(*held_back.insert(key_of(finding)).first);
  });
  held_back_ = std::move(held_back);
  return decision;
}

std::vector<model::Finding> ReportedFindings::take_new(const model::Dump& dump, base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  std::vector<model::Finding> due = decide(dump.findings, dump.snapshot.pools, now).due;
  for (const model::Finding& finding : dump.findings) {
    if (uncaptured_.erase(key_of(finding)) > 0) due.push_back(finding);
  }
  return due;
}

bool ReportedFindings::claim_capture(const model::Finding& finding) {
  const std::lock_guard lock(mutex_);
  return uncaptured_.erase(key_of(finding)) > 0;
}

bool ReportedFindings::claim_hang(const model::Finding& finding) {
  if (finding.root_thread_id == 0) return true;
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = hangs_.try_emplace(finding.root_thread_id);
  Hang& hang = entry->second;
  const bool claimed = added || !hang.covers(finding);
  if (claimed) {
    hang.kind = finding.kind;
    hang.pool = finding.pool;
    hang.updates_left = updates_until_seen(finding.kind);
  }
  hang.members.insert(kind_and_pool(finding));
  return claimed;
}

}  // namespace threadvitals::incident
