#include <algorithm>

#include "observer/classify/place.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"

namespace threadvitals::diagnose {
namespace {

using Verdict = Exhaustion::Verdict;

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

/// The most workers that wait for one lock, or for one pool, in which each may have a task of its own.
Threads most_with_one_wait(Threads workers) {
  std::erase_if(workers, [](const model::Thread* worker) {
    return !model::waits_for_lock(*worker) && (!worker->wait || worker->wait->pool.empty());
  });
  if (workers.empty()) return {};
  return crowds_by(workers,
                   [](const model::Thread* worker) {
                     return worker->wait->pool.empty() ? classify::awaited_of(*worker)
                                                       : classify::Awaited{.pool = worker->wait->pool};
                   })
      .front();
}

std::pair<Verdict, Threads> verdict_by_stacks(const model::Snapshot& snapshot, const Threads& workers) {
  if (Threads waiting = most_with_one_wait(workers); waiting.size() * 2 >= workers.size())
    return {Verdict::one_wait, std::move(waiting)};
  Threads runnable = workers;
  std::erase_if(runnable,
                [](const model::Thread* one) { return one->kernel_state != model::KernelState::running; });
  if (runnable.size() * 2 > workers.size()) return {Verdict::on_cpu, std::move(runnable)};
  Threads alike = crowds_by(workers, [&](const model::Thread* one) {
                    return classify::place_of(snapshot, *one);
                  }).front();
  return {alike.size() * 2 > workers.size() ? Verdict::one_place : Verdict::no_majority, std::move(alike)};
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

Diagnosis exhaustion(const model::Snapshot& snapshot, const model::Pool& pool, double delay_seconds) {
  model::Finding finding{.kind = model::Kind::exhaustion, .pool = pool.name};
  Exhaustion found{.verdict = Verdict::pool_gone, .then = &pool, .delay_seconds = delay_seconds};
  const model::Pool* now = model::pool_named(snapshot, pool.name);
  if (now == nullptr || now->id != pool.id) return {std::move(finding), std::move(found)};

  found.now = now;
  found.workers = busy_workers(snapshot, pool.name);
  finding.thread_ids = ids_of(found.workers);
  if (now->queued == 0 && now->active * 2 <= pool.active) {
    found.verdict = was_short_burst(pool, delay_seconds) ? Verdict::short_burst : Verdict::drained;
  } else if (found.workers.empty() || !snapshot.stacks_readable) {
    found.verdict = Verdict::no_stacks;
  } else {
    std::tie(found.verdict, found.most) = verdict_by_stacks(snapshot, found.workers);
  }
  if (found.verdict == Verdict::one_wait || found.verdict == Verdict::one_place)
    finding.root_thread_id = chain_from(snapshot, {&snapshot, found.most.front()}).root()->id;
  if (!found.most.empty()) finding.further_causes = causes_behind(snapshot, finding.thread_ids);
  return {std::move(finding), std::move(found)};
}

}  // namespace threadvitals::diagnose
