// A lock has one thread that could end a wait for it, but a pool's queue has all its workers, and a pipe or a
// file lock all the threads of the processes that have it. So pools and processes are vertices too.
#include "observer/diagnose/cycles.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "observer/model/cycles.hpp"
#include "observer/model/lookup.hpp"

namespace threadvitals::diagnose {
namespace {

bool is_sure(const model::Thread& thread) {
  return has_edge(thread) && thread.wait->confirmed && !thread.wait->timed;
}

/// Whether nobody but the workers that are now in its tasks could ever take from a pool's queue.
bool depends_on_busy_workers(const model::Pool& pool) {
  // One that is below its limit grows once further tasks have filled its queue.
  const bool may_grow =
      pool.state == model::PoolState::running && pool.threads < pool.max_threads && pool.queue_capacity;
  return !pool.can_grow && !may_grow && pool.workers.size() == pool.threads &&
         std::ranges::all_of(pool.workers,
                             [](const model::Worker& worker) { return worker.task.has_value(); });
}

class CycleSearch {
 public:
  explicit CycleSearch(const model::Snapshot& top) : top_(top) {
    add_threads(top);
    for (const model::Snapshot& other : top.others) add_threads(other);
    for (std::size_t v = free + 1, threads = nodes_.size(); v < threads; ++v) add_edges(v);
  }

  std::vector<ProvenCycle> cycles() const {
    std::vector<ProvenCycle> found;
    for (const model::Cycle& cycle : model::find_cycles(releasers_))
      found.push_back({nodes_of(cycle.round), nodes_of(cycle.members), nodes_of(cycle.behind)});
    // Reads and waits for children are also how processes idle until a signal comes.
    std::erase_if(found, [](const ProvenCycle& cycle) {
      return std::ranges::all_of(cycle.members, [](Node node) {
        return !node->wait->owner_pids.empty() && !should_be_short(*node.thread);
      });
    });
    std::ranges::sort(found, {}, [](const ProvenCycle& cycle) { return cycle.round.front()->id; });
    return found;
  }

 private:
  /// Stands for everyone who is not known to wait.
  static constexpr std::size_t free = 0;

  void add_threads(const model::Snapshot& process) {
    for (const model::Thread& thread : process.threads) {
      if (!is_sure(thread)) continue;
      of_thread_[thread.id] = add_vertex({});
      nodes_.push_back({&process, &thread});
    }
  }

  std::size_t of_thread(int id) const {
    const auto found = of_thread_.find(id);
    return found != of_thread_.end() ? found->second : free;
  }

  std::size_t add_vertex(std::vector<std::size_t> releasers) {
    releasers_.push_back(std::move(releasers));
    return releasers_.size() - 1;
  }

  std::size_t of_process(int pid) {
    if (const auto known = of_process_.find(pid); known != of_process_.end()) return known->second;
    const model::Snapshot* process = process_with_id(top_, pid);
    if (process == nullptr || process->threads.size() != process->thread_count) return free;
    std::vector<std::size_t> threads;
    for (const model::Thread& thread : process->threads) {
      if (thread.kernel_state != model::KernelState::zombie) threads.push_back(of_thread(thread.id));
    }
    return of_process_[pid] = add_vertex(std::move(threads));
  }

  std::size_t of_pool(const model::Snapshot& process, const std::string& name) {
    const model::Pool* pool = model::pool_named(process, name);
    if (pool == nullptr || !depends_on_busy_workers(*pool)) return free;
    if (const auto known = of_pool_.find(pool); known != of_pool_.end()) return known->second;
    // By id, since a worker that also serves a probe may be shown as the probe's.
    std::set<int> ids;
    for (const model::Worker& worker : pool->workers) ids.insert(worker.namespace_thread_id);
    std::vector<std::size_t> workers;
    for (const model::Thread& thread : process.threads) {
      if (ids.contains(thread.namespace_id)) workers.push_back(of_thread(thread.id));
    }
    return of_pool_[pool] = workers.size() == pool->workers.size() ? add_vertex(std::move(workers)) : free;
  }

  void add_edges(std::size_t v) {
    const Node node = nodes_[v];
    const model::Wait& wait = *node->wait;
    std::vector<std::size_t> releasers;
    if (wait.owner_id != 0) {
      releasers.push_back(of_thread(wait.owner_id));
    } else if (!wait.pool.empty()) {
      releasers.push_back(of_pool(*node.process, wait.pool));
    } else {
      for (const int pid : wait.owner_pids) releasers.push_back(of_process(pid));
    }
    releasers_[v] = std::move(releasers);
  }

  std::vector<Node> nodes_of(const std::vector<std::size_t>& vertices) const {
    std::vector<Node> nodes;
    for (const std::size_t v : vertices) {
      if (v < nodes_.size()) nodes.push_back(nodes_[v]);
    }
    return nodes;
  }

  const model::Snapshot& top_;
  /// The threads' vertices come first, after `free`.
  std::vector<Node> nodes_ = std::vector<Node>(1);
  model::Releasers releasers_ = model::Releasers(1);
  std::unordered_map<int, std::size_t> of_thread_;
  std::map<int, std::size_t> of_process_;
  std::map<const model::Pool*, std::size_t> of_pool_;
};

}  // namespace

std::vector<ProvenCycle> proven_cycles(const model::Snapshot& top) {
  return std::ranges::any_of(top.threads, is_sure) ? CycleSearch(top).cycles() : std::vector<ProvenCycle>();
}

}  // namespace threadvitals::diagnose
