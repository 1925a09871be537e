#include "observer/diagnose/findings.hpp"

#include <algorithm>

#include "observer/model/lookup.hpp"

namespace threadvitals::diagnose {
namespace {

/// A deadlock, or a starvation if the cycle runs through a pool's queue. Nothing if it is all in other
/// processes.
std::optional<Diagnosis> cycle_diagnosis(const model::Snapshot& snapshot, ProvenCycle cycle) {
  model::Finding finding{.kind = model::Kind::deadlock,
                         .root_thread_id = chain_from(snapshot, cycle.round.front()).root()->id};
  const auto add_own = [&](const std::vector<Node>& nodes, std::vector<int>& ids) {
    for (const Node node : nodes) {
      if (node.process == &snapshot) ids.push_back(node->id);
    }
  };
  std::vector<Node> rest = cycle.members;
  std::erase_if(rest, [&](Node node) { return std::ranges::count(cycle.round, node) > 0; });
  add_own(cycle.round, finding.thread_ids);
  add_own(rest, finding.thread_ids);
  add_own(cycle.behind, finding.waiting_thread_ids);
  if (finding.thread_ids.empty()) return std::nullopt;

  const auto queued = std::ranges::find_if(cycle.members, [&](Node node) {
    return node.process == &snapshot && !node->wait->pool.empty() && node->wait->owner_id == 0;
  });
  if (queued != cycle.members.end()) {
    finding.kind = model::Kind::starvation;
    finding.proven = true;
    finding.pool = (*queued)->wait->pool;
  }
  return Diagnosis{std::move(finding), std::move(cycle)};
}

std::vector<Diagnosis> abandoned_locks(const model::Snapshot& snapshot) {
  const Threads waiters = threads_where(snapshot, [&](const model::Thread& thread) {
    if (!thread.wait || !thread.wait->confirmed || !model::is_lock(thread.wait->kind)) return false;
    if (thread.wait->owner_id == 0) return thread.wait->owner_namespace_id != 0;
    // A main thread that has exited stays listed, as a zombie, while others live.
    const model::Thread* owner = model::owner_of(snapshot, thread);
    return owner != nullptr && owner->kernel_state == model::KernelState::zombie;
  });
  std::vector<Diagnosis> found;
  for (const Threads& crowd :
       grouped(waiters, [](const model::Thread* one) { return one->wait->lock_address; })) {
    const auto owner = static_cast<std::uint64_t>(crowd.front()->wait->owner_namespace_id);
    found.push_back({{.kind = model::Kind::abandoned_lock,
                      .thread_ids = ids_of(crowd),
                      .root_thread_id = crowd.front()->id,
                      .shared_cause = {model::Cause::Type::thread, owner}},
                     AbandonedLock{crowd}});
  }
  return found;
}

/// One for all the pool's tasks that are past `stuck_after`.
std::optional<Diagnosis> stuck_tasks(const model::Snapshot& snapshot, const model::Pool& pool) {
  std::set<int> stuck;
  const model::Worker* longest = nullptr;
  for (const model::Worker& worker : pool.workers) {
    if (!model::is_stuck(pool, worker)) continue;
    stuck.insert(worker.namespace_thread_id);
    if (longest == nullptr || worker.task->seconds > longest->task->seconds) longest = &worker;
  }
  if (longest == nullptr) return std::nullopt;

  model::Finding finding{.kind = model::Kind::stuck_task, .pool = pool.name};
  StuckTasks evidence{stuck.size(), &*longest->task};
  for (const model::Thread* thread : busy_workers(snapshot, pool.name)) {
    if (stuck.contains(thread->namespace_id)) finding.thread_ids.push_back(thread->id);
    if (thread->namespace_id != longest->namespace_thread_id) continue;
    finding.root_thread_id = chain_from(snapshot, {&snapshot, thread}).root()->id;
    evidence.thread = thread;
  }
  return Diagnosis{std::move(finding), evidence};
}

/// One for all the keys of a group that a failure has stopped.
std::optional<Diagnosis> halted_keys(const model::Pool& pool) {
  if (!pool.group || pool.group->halted_keys == 0) return std::nullopt;
  // The latest, since an incident is about that one.
  const model::Key* latest = nullptr;
  for (const model::Key& key : pool.group->deepest_keys) {
    if (key.halted_seconds && (latest == nullptr || key.halted_seconds < latest->halted_seconds))
      latest = &key;
  }
  return Diagnosis{{.kind = model::Kind::halted_key, .pool = pool.name}, HaltedKeys{&pool, latest}};
}

}  // namespace

std::vector<Diagnosis> diagnoses(const model::Snapshot& snapshot) {
  std::vector<Diagnosis> all;
  const auto add = [&](std::optional<Diagnosis> diagnosis) {
    if (diagnosis) all.push_back(std::move(*diagnosis));
  };
  for (ProvenCycle& cycle : proven_cycles(snapshot)) add(cycle_diagnosis(snapshot, std::move(cycle)));
  for (Diagnosis& diagnosis : abandoned_locks(snapshot)) add(std::move(diagnosis));
  std::set<int> proven;
  for (const Diagnosis& diagnosis : all) proven.merge(model::threads_in(diagnosis.finding));
  for (const model::Pool& pool : snapshot.pools) {
    auto starved = starvation(snapshot, pool);
    if (starved && !proven.contains(starved->finding.thread_ids.front())) add(std::move(starved));
  }
  for (Diagnosis& diagnosis : stalls(snapshot, proven)) add(std::move(diagnosis));
  for (const model::Pool& pool : snapshot.pools) {
    add(halted_keys(pool));
    add(stuck_tasks(snapshot, pool));
    if (is_exhausted(pool)) add(exhaustion(snapshot, pool));
  }
  for (const model::Listener& listener : snapshot.listeners) add(waiting_clients(snapshot, listener));
  std::ranges::stable_sort(all, model::is_graver, [](const Diagnosis& one) { return one.finding.kind; });
  return all;
}

}  // namespace threadvitals::diagnose
