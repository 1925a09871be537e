#include <algorithm>

#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"

namespace threadvitals::diagnose {
namespace {

bool is_parked(const model::Thread& thread, double longer_than) {
  if (thread.kernel_state != model::KernelState::sleeping || !thread.wait) return false;
  if (thread.wait->timed || !thread.wait->system_call.starts_with("futex")) return false;
  if (thread.wait_seconds || thread.quiet_seconds) return model::seconds_asleep(thread) > longer_than;
  // One look cannot time the wait, and a long task that is making progress often waits briefly for a lock.
  return !model::is_lock(thread.wait->kind);
}

/// Whether a chain that begins at one of the pool's workers shows no way on.
bool is_dead_end(const model::Chain& chain, const model::Pool& pool) {
  const auto parked = [&](Node node) { return is_parked(*node.thread, pool.stuck_after_seconds); };
  const auto waits_for_work = [](Node node) {
    return node->wait && (node->wait->task || !node->wait->pool.empty());
  };
  // A chain that ends in a thread which is merely slow will clear.
  if (std::ranges::none_of(chain.nodes, waits_for_work)) return parked(chain.nodes.back());
  // So may one that ends in a task, whatever that waits for. And a chain follows only one of the workers that
  // could take from another pool's queue.
  return chain.closes_on && std::ranges::all_of(chain.nodes, [&](Node node) {
           return parked(node) && (node->wait->owner_id != 0 || node->wait->pool == pool.name);
         });
}

}  // namespace

bool may_starve(const model::Pool& pool) {
  if (pool.queued == 0 || pool.can_grow || pool.workers.empty()) return false;
  // A probe knows only the threads that have run a task; the rest may yet take the queued ones.
  if (pool.kind == model::PoolKind::probe && pool.threads < pool.max_threads) return false;
  return std::all_of(pool.workers.begin(), pool.workers.end(),
                     [&](const model::Worker& worker) { return model::is_stuck(pool, worker); });
}

std::optional<Diagnosis> starvation(const model::Snapshot& snapshot, const model::Pool& pool) {
  if (!may_starve(pool) || snapshot.frozen) return std::nullopt;
  const auto workers = busy_workers(snapshot, pool.name);
  const auto parked = [&](const model::Thread* thread) {
    return is_parked(*thread, pool.stuck_after_seconds) &&
           is_dead_end(chain_from(snapshot, {&snapshot, thread}), pool);
  };
  if (workers.size() != pool.workers.size() || !std::all_of(workers.begin(), workers.end(), parked)) {
    return std::nullopt;
  }

  return Diagnosis{{.kind = model::Kind::starvation,
                    .pool = pool.name,
                    .thread_ids = ids_of(workers),
                    .root_thread_id = chain_from(snapshot, {&snapshot, workers.front()}).root()->id},
                   Starvation{&pool, workers}};
}

}  // namespace threadvitals::diagnose
