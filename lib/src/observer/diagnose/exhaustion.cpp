#include <algorithm>
#include <map>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/chain_text.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

using Workers = std::vector<const model::Thread*>;

/// "all 4 workers are", "15 of 16 workers are", "its one worker is".
std::string subject(std::size_t some, std::size_t all, const std::string& one, const std::string& many) {
  if (all == 1) return "its one worker " + one;
  if (some == all) return "all " + std::to_string(all) + " workers " + many;
  return std::to_string(some) + " of " + std::to_string(all) + " workers " + (some == 1 ? one : many);
}

/// The most workers that have the same key; those whose key is empty do not count.
template <class Key>
Workers most_alike(const Workers& workers, Key key_of) {
  std::map<std::string, Workers> groups;
  for (const model::Thread* worker : workers) {
    if (std::string key = key_of(*worker); !key.empty()) groups[std::move(key)].push_back(worker);
  }
  Workers most;
  for (auto& [key, group] : groups) {
    if (group.size() > most.size()) most = std::move(group);
  }
  return most;
}

std::string cpu_verdict(const model::Snapshot& snapshot, const Workers& runnable, std::size_t all) {
  const Workers alike =
      most_alike(runnable, [&](const model::Thread& worker) { return application_frame(snapshot, worker); });
  std::string where;
  if (alike.size() * 2 > runnable.size()) {
    where =
        (alike.size() == runnable.size() ? " in " : ", mostly in ") + application_frame(snapshot, *alike[0]);
  }
  const std::string on_cpu = subject(runnable.size(), all, "is", "are") + " on CPU" + where;
  if (snapshot.throttled_share >= 0.25) {
    return "it is throttled by its cgroup, which ran out of CPU quota in " +
           model::decimal_text(snapshot.throttled_share * 100, 0) + "% of recent periods; " + on_cpu;
  }
  const auto kept_waiting = std::count_if(runnable.begin(), runnable.end(),
                                          [](const model::Thread* worker) { return waits_for_cpu(*worker); });
  return static_cast<std::size_t>(kept_waiting) * 2 > runnable.size() ? on_cpu + ", and short of CPUs"
                                                                      : on_cpu;
}

/// ", waiting on 10.0.0.7:3306", if that is the other end of every worker's socket.
std::string shared_peer(const Workers& workers) {
  const auto peer_of = [](const model::Thread& worker) {
    return worker.wait ? worker.wait->resource.peer : "";
  };
  return most_alike(workers, peer_of).size() == workers.size() ? ", waiting on " + peer_of(*workers[0]) : "";
}

/// Also sets the finding's root, to that of the workers whom the verdict is about.
std::string stack_verdict(const model::Snapshot& snapshot, const Workers& workers, model::Finding& finding) {
  const std::size_t all = workers.size();
  const auto follow = [&](const model::Thread& worker) {
    finding.root_thread_id = chain_from(snapshot, {&snapshot, &worker}).root()->id;
    return rest_of_chain(snapshot, {&snapshot, &worker});
  };
  // Each worker waits for a task of its own, so those are alike by their pool.
  const Workers waiting = most_alike(workers, [](const model::Thread& worker) {
    if (!worker.wait || !worker.wait->pool.empty()) return worker.wait ? "pool " + worker.wait->pool : "";
    const bool at_lock = model::is_lock(worker.wait->kind) || worker.wait->kind == model::WaitKind::file_lock;
    return at_lock ? awaited_text(worker) : "";
  });
  if (waiting.size() * 2 >= all) {
    const model::Thread& waiter = *waiting.front();
    const std::string rest = follow(waiter);
    const bool one_of_many = waiter.wait->task && waiting.size() > 1;
    return subject(waiting.size(), all, "waits", "wait") + (one_of_many ? " for tasks such as " : " for ") +
           awaited_text(waiter) + (rest.empty() ? within_call(snapshot, waiter) : rest);
  }

  const auto is_runnable = [](const model::Thread* worker) {
    return worker->kernel_state == model::KernelState::running;
  };
  Workers runnable;
  std::copy_if(workers.begin(), workers.end(), std::back_inserter(runnable), is_runnable);
  if (runnable.size() * 2 > all) return cpu_verdict(snapshot, runnable, all);

  const Workers alike =
      most_alike(workers, [&](const model::Thread& worker) { return place_text(snapshot, worker); });
  const std::string verdict = subject(alike.size(), all, "is", "are") + ' ' + place_text(snapshot, *alike[0]);
  if (alike.size() * 2 <= all) return "no one cause stands out; " + verdict;
  const std::string rest = follow(*alike[0]);
  return verdict + (rest.empty() ? shared_peer(alike) : rest);
}

std::string ledger_verdict(const model::Pool& pool) {
  std::string verdict =
      std::to_string(pool.active) + " active and " + std::to_string(pool.queued) + " queued";
  const model::RunningTask* oldest = nullptr;
  for (const model::Worker& worker : pool.workers) {
    if (worker.task && (oldest == nullptr || worker.task->seconds > oldest->seconds)) oldest = &*worker.task;
  }
  if (oldest == nullptr) return verdict;
  return verdict + "; the oldest is " + model::task_text(oldest->label, oldest->context) + ", at " +
         model::duration_text(oldest->seconds);
}

/// A group's lanes may be free while one key has no room, so the key comes first.
std::string full_key_text(const model::Pool& pool) {
  if (!pool.group || pool.group->deepest_keys.empty()) return {};
  const model::Key& key = pool.group->deepest_keys.front();
  const bool full = pool.group->key_capacity && key.queued >= *pool.group->key_capacity;
  return (full ? "key \"" + key.name + "\" is full" : "its deepest key is \"" + key.name + '"') +
         (key.halted_seconds ? " and halted" : "") + ", with " + model::count_text(key.queued, "message") +
         "; ";
}

/// Whether a pool that has drained is known to have been full for under a second, before and after its
/// rejection together.
bool was_short_burst(const model::Pool& pool, double delay_seconds) {
  // Every worker has been busy since the youngest task began.
  std::optional<double> youngest_task;
  for (const model::Worker& worker : pool.workers) {
    if (worker.task)
      youngest_task = std::min(worker.task->seconds, youngest_task.value_or(worker.task->seconds));
  }
  return std::max(youngest_task.value_or(0), pool.oldest_queued_seconds) + delay_seconds < 1;
}

/// Explains a backlog in a probe that seems to have threads to spare.
std::string unseen_work_text(const model::Pool& pool) {
  const bool seems_free = pool.active < std::max<std::uint64_t>(pool.max_threads, 1);
  if (pool.kind != model::PoolKind::probe || !pool.backlogged || !seems_free) return {};
  return "; its queue does not move, so its other threads may be in work that the probe cannot see";
}

}  // namespace

bool is_exhausted(const model::Pool& pool) {
  if (pool.backlogged) return true;
  // Brief waits for room are how a group slows its source down.
  if (pool.group) return pool.group->stalled_producers > 0;
  if (pool.state != model::PoolState::running || pool.can_grow || !pool.queue_capacity) return false;
  if (pool.threads == 0 || pool.active < pool.threads || pool.queued < *pool.queue_capacity) return false;
  // A hand-off pool is full whenever its workers are busy, which alone is no fault.
  return *pool.queue_capacity > 0 || pool.rejected.exhausted > 0;
}

model::Finding exhaustion(const model::Snapshot& snapshot, const model::Pool& pool, double delay_seconds) {
  const model::Pool* now = model::pool_named(snapshot, pool.name);
  const bool gone = now == nullptr || now->id != pool.id;
  const Workers workers = gone ? Workers() : busy_workers(snapshot, pool.name);
  model::Finding finding{.kind = model::Kind::exhaustion, .pool = pool.name, .thread_ids = ids_of(workers)};
  if (gone) {
    finding.summary = "Pool " + pool.name + " was exhausted, and gone by the time of the dump; it had " +
                      ledger_verdict(pool);
  } else if (now->queued == 0 && now->active * 2 <= pool.active) {
    const std::string how =
        was_short_burst(pool, delay_seconds)
            ? " by a short burst that had drained by the time of the dump"
            : ", and had drained by the time of the dump, " + model::duration_text(delay_seconds) + " later";
    finding.summary = "Pool " + pool.name + " was exhausted" + how + "; it had " + ledger_verdict(pool);
  } else if (workers.empty() || !snapshot.stacks_readable) {
    finding.summary = "Pool " + pool.name + " is exhausted: " + full_key_text(*now) + ledger_verdict(pool);
  } else {
    finding.summary = "Pool " + pool.name + " is exhausted: " + full_key_text(*now) +
                      stack_verdict(snapshot, workers, finding);
    if (!now->group && now->queued > 0 && now->oldest_queued_seconds >= 1) {
      finding.summary += "; with " + model::count_text(now->queued, "task") + " queued, the oldest for " +
                         model::duration_text(now->oldest_queued_seconds);
    }
  }
  if (!gone) finding.summary += unseen_work_text(*now);
  return finding;
}

}  // namespace threadvitals::diagnose
