#include "observer/diagnose/findings.hpp"

#include <algorithm>

#include "observer/diagnose/idle.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

std::set<int> threads_in(const std::vector<model::Finding>& findings) {
  std::set<int> ids;
  for (const model::Finding& finding : findings) {
    ids.insert(finding.thread_ids.begin(), finding.thread_ids.end());
    ids.insert(finding.waiting_thread_ids.begin(), finding.waiting_thread_ids.end());
  }
  return ids;
}

/// Says which waits in the middle of some work lead to nobody, so that no cycle through them could be seen.
std::vector<std::string> hints_for(const model::Dump& dump) {
  const std::set<int> explained = threads_in(dump.findings);
  const auto count = std::ranges::count_if(dump.snapshot.threads, [&](const model::Thread& thread) {
    if (!thread.wait || thread.wait->timed || thread.idle != false || has_edge(thread) ||
        explained.contains(thread.id))
      return false;
    return thread.wait->kind == model::WaitKind::condition || model::is_lock(thread.wait->kind);
  });
  if (count == 0) return {};
  return {"Not checked for deadlock: " + model::count_text(count, "thread") +
          " waiting on a condition variable, a semaphore or a lock that records no owner."};
}

}  // namespace

std::vector<model::Finding> findings(const model::Snapshot& snapshot) {
  std::vector<model::Finding> all;
  const auto add = [&](std::optional<model::Finding> finding) {
    if (finding) all.push_back(std::move(*finding));
  };
  for (const ProvenCycle& cycle : proven_cycles(snapshot)) add(cycle_finding(snapshot, cycle));
  for (model::Finding& finding : abandoned_locks(snapshot)) add(std::move(finding));
  const std::set<int> proven = threads_in(all);
  for (const model::Pool& pool : snapshot.pools) {
    auto starved = starvation(snapshot, pool);
    if (starved && !proven.contains(starved->thread_ids.front())) add(std::move(starved));
  }
  for (model::Finding& finding : stalls(snapshot, proven)) add(std::move(finding));
  for (const model::Pool& pool : snapshot.pools) {
    add(halted_keys(snapshot, pool));
    add(stuck_tasks(snapshot, pool));
    if (is_exhausted(pool)) add(exhaustion(snapshot, pool));
  }
  std::ranges::stable_sort(all, model::is_graver, &model::Finding::kind);
  return all;
}

model::Dump examine(model::Snapshot snapshot) {
  model::Dump dump{.findings = findings(snapshot)};
  dump.snapshot = std::move(snapshot);
  mark_idle_threads(dump.snapshot, threads_in(dump.findings));
  dump.hints = hints_for(dump);
  dump.highlights = highlights(dump);
  return dump;
}

}  // namespace threadvitals::diagnose
