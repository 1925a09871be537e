#include <algorithm>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/chain_text.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

bool is_parked(const model::Thread& thread, double longer_than) {
  if (thread.kernel_state != model::KernelState::sleeping || !thread.wait) return false;
  if (thread.wait->timed || !thread.wait->system_call.starts_with("futex")) return false;
  if (thread.wait_seconds || thread.quiet_seconds) return model::seconds_asleep(thread) > longer_than;
  // One look cannot time the wait, and a long task that is making progress often waits briefly for a lock.
  return !model::is_lock(thread.wait->kind);
}

bool waits_for_a_future(const model::Thread* thread) { return thread->wait->kind == model::WaitKind::future; }

/// Whether a chain that begins at one of the pool's workers shows no way on.
bool is_dead_end(const Chain& chain, const model::Pool& pool) {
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

std::optional<model::Finding> starvation(const model::Snapshot& snapshot, const model::Pool& pool) {
  if (!may_starve(pool) || snapshot.frozen) return std::nullopt;
  const auto workers = busy_workers(snapshot, pool.name);
  const auto parked = [&](const model::Thread* thread) {
    return is_parked(*thread, pool.stuck_after_seconds) &&
           is_dead_end(chain_from(snapshot, {&snapshot, thread}), pool);
  };
  if (workers.size() != pool.workers.size() || !std::all_of(workers.begin(), workers.end(), parked)) {
    return std::nullopt;
  }

  const model::Thread& first = *workers.front();
  std::string summary = "Pool " + pool.name + " is starved: with " + model::count_text(pool.queued, "task") +
                        " queued, every worker (" + std::to_string(workers.size()) +
                        ") waits with no time limit; " + model::thread_text(first);
  if (model::is_lock(first.wait->kind) || has_edge(first)) {
    summary += " waits for " + awaited_text(first) + under_frame(snapshot, first) +
               rest_of_chain(snapshot, {&snapshot, &first});
  } else if (std::all_of(workers.begin(), workers.end(), waits_for_a_future)) {
    summary += " waits for a future" + under_frame(snapshot, first) +
               ", as do the rest, perhaps that of a task in this same queue";
  } else {
    summary += " is " + place_text(snapshot, first);
  }
  return model::Finding{.kind = model::Kind::starvation,
                        .summary = std::move(summary),
                        .pool = pool.name,
                        .thread_ids = ids_of(workers),
                        .root_thread_id = chain_from(snapshot, {&snapshot, &first}).root()->id};
}

}  // namespace threadvitals::diagnose
