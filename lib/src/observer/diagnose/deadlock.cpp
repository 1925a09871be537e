#include <algorithm>
#include <unordered_map>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

/// The one thread that must act before this one can go on, if that is certain.
const model::Thread* awaited_by(const model::Snapshot& snapshot, const model::Thread& thread) {
  if (!thread.wait || !thread.wait->confirmed || thread.wait->timed) return nullptr;
  if (!model::is_lock(thread.wait->kind) && thread.wait->kind != model::WaitKind::join) return nullptr;
  return model::owner_of(snapshot, thread);
}

std::string link_text(const model::Snapshot& snapshot, const model::Thread& waiter) {
  const model::Thread& owner = *model::owner_of(snapshot, waiter);
  const std::string other = &owner == &waiter ? "itself" : model::thread_text(owner);
  if (waiter.wait->kind == model::WaitKind::join) {
    return model::thread_text(waiter) + " joins " + other + under_frame(snapshot, waiter);
  }
  return model::thread_text(waiter) + " waits for " + lock_text(waiter) + under_frame(snapshot, waiter) +
         ", held by " + other;
}

model::Finding cycle_finding(const model::Snapshot& snapshot, std::vector<const model::Thread*> cycle) {
  constexpr std::size_t most_links = 6;
  // The same cycle reads the same from whichever thread it was entered.
  std::rotate(cycle.begin(), std::min_element(cycle.begin(), cycle.end()), cycle.end());
  model::Finding finding{.kind = model::Kind::deadlock,
                         .summary = "Deadlock of " + model::count_text(cycle.size(), "thread") + ": ",
                         .thread_ids = ids_of(cycle)};
  for (std::size_t i = 0; i < std::min(cycle.size(), most_links); ++i) {
    finding.summary += (i == 0 ? "" : "; ") + link_text(snapshot, *cycle[i]);
  }
  if (cycle.size() > most_links) finding.summary += "; and so on";
  return finding;
}

}  // namespace

std::vector<model::Finding> deadlocks(const model::Snapshot& snapshot) {
  constexpr int on_this_path = -2;
  constexpr int none = -1;
  std::vector<model::Finding> found;
  // For each thread visited, the cycle that its waits lead to. A thread waits for at most one other.
  std::unordered_map<const model::Thread*, int> leads_to;
  for (const model::Thread& start : snapshot.threads) {
    std::vector<const model::Thread*> path;
    const model::Thread* thread = &start;
    for (; thread != nullptr && leads_to.emplace(thread, on_this_path).second;
         thread = awaited_by(snapshot, *thread)) {
      path.push_back(thread);
    }
    int cycle = thread == nullptr ? none : leads_to[thread];
    const auto entry = std::find(path.begin(), path.end(), thread);
    if (cycle == on_this_path) {
      cycle = static_cast<int>(found.size());
      found.push_back(cycle_finding(snapshot, {entry, path.end()}));
    }
    for (auto step = path.begin(); step != path.end(); ++step) {
      leads_to[*step] = cycle;
      if (cycle != none && step < entry) found[cycle].waiting_thread_ids.push_back((*step)->id);
    }
  }
  for (model::Finding& finding : found) {
    std::vector<int>& behind = finding.waiting_thread_ids;
    std::sort(behind.begin(), behind.end());
    if (!behind.empty())
      finding.summary += "; with " + model::count_text(behind.size(), "thread") + " behind it";
  }
  return found;
}

}  // namespace threadvitals::diagnose
