#include "observer/diagnose/summary.hpp"

#include <limits>
#include <set>

#include "observer/classify/place.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/wait_graph.hpp"

namespace threadvitals::diagnose {
namespace {

using classify::Role;

/// Those that a finding, the line on a crash, or the line of their waiters tells of.
std::set<int> threads_told_elsewhere(const model::Dump& dump, const model::Thread* crashed) {
  std::set<int> told;
  for (const model::Finding& finding : dump.findings) {
    // The findings about locks tell of all their threads. Those about pools tell only of one.
    if (finding.pool.empty() || finding.proven) told.merge(model::threads_in(finding));
  }
  if (crashed != nullptr && !has_edge(*crashed) && !should_be_short(*crashed)) told.insert(crashed->id);
  for (const model::Thread& thread : dump.snapshot.threads) {
    if (thread.idle == true || !should_be_short(thread)) continue;
    const model::Thread* holder = model::owner_of(dump.snapshot, thread);
    if (holder != nullptr && !has_edge(*holder)) told.insert(holder->id);
  }
  return told;
}

bool is_told_by_want(Role role, const model::Thread& thread) {
  return (role == Role::blocked || role == Role::unknown) && classify::wants_something(thread);
}

auto crowd_key(const model::Snapshot& snapshot, const model::Thread& thread) {
  const Role role = classify::role_of(snapshot, thread);
  classify::Place place;
  std::optional<classify::Awaited> awaited;
  if (role == Role::unread) {
    place.state = classify::place_of(snapshot, thread).state;
  } else if (is_told_by_want(role, thread)) {
    // Each may wait for a task of its own.
    awaited = thread.wait->pool.empty() ? classify::awaited_of(thread)
                                        : classify::Awaited{.pool = thread.wait->pool};
  } else if (role != Role::idle) {
    place = classify::place_of(snapshot, thread);
  }
  return std::tuple(role, std::move(awaited), std::move(place));
}

}  // namespace

std::tuple<Role, double> rank_of(const Crowd& crowd) {
  if (crowd.role != Role::unknown) return {crowd.role, -static_cast<double>(crowd.threads.size())};
  double latest = std::numeric_limits<double>::infinity();
  for (const model::Thread* thread : crowd.threads) {
    if (const double asleep = model::seconds_asleep(*thread); asleep >= 1 || crowd.threads.size() >= 3)
      latest = std::min(latest, asleep);
  }
  return {crowd.role, latest};
}

std::vector<const model::Snapshot*> processes_at_fault(const model::Dump& dump) {
  // A preforked server may have hundreds, all in one place.
  constexpr std::size_t most_processes = 4;
  std::vector<const model::Snapshot*> processes;
  const auto add = [&](int thread_id) {
    const model::Node node = model::node_with_id(dump.snapshot, thread_id);
    if (node && node.process != &dump.snapshot && node.process->stacks_readable &&
        processes.size() < most_processes && std::ranges::count(processes, node.process) == 0)
      processes.push_back(node.process);
  };
  for (const model::Finding& finding : dump.findings) {
    if (!finding.worker_ids.empty()) add(finding.worker_ids.front());
    add(finding.root_thread_id);
  }
  for (const model::Finding& finding : dump.findings) std::ranges::for_each(finding.worker_ids, add);
  return processes;
}

Summary summarise(const model::Dump& dump) {
  const model::Snapshot& snapshot = dump.snapshot;
  Summary summary{.crashed =
                      snapshot.crash ? model::thread_with_id(snapshot, snapshot.crash->thread_id) : nullptr};
  const std::set<int> told = threads_told_elsewhere(dump, summary.crashed);
  const Threads untold =
      threads_where(snapshot, [&](const model::Thread& one) { return !told.contains(one.id); });
  for (Threads& threads :
       crowds_by(untold, [&](const model::Thread* one) { return crowd_key(snapshot, *one); })) {
    const Role role = classify::role_of(snapshot, *threads.front());
    if (role == Role::idle) {
      summary.idle = std::move(threads);
    } else if (role < Role::idle) {
      const bool wants = is_told_by_want(role, *threads.front());
      summary.crowds.push_back({role, std::move(threads), wants});
    }
  }
  std::ranges::stable_sort(summary.crowds, {}, rank_of);

  std::set<int> in_findings;
  for (const model::Finding& finding : dump.findings) in_findings.merge(model::threads_in(finding));
  summary.untraceable = std::ranges::count_if(snapshot.threads, [&](const model::Thread& thread) {
    return thread.wait && !thread.wait->timed && !has_edge(thread) && !in_findings.contains(thread.id) &&
           (thread.wait->kind == model::WaitKind::condition || model::is_lock(thread.wait->kind)) &&
           thread.idle == false;
  });
  return summary;
}

}  // namespace threadvitals::diagnose
