// A thread is stuck for good if all who could end its wait are. A lock has one such thread, but a pool's
// queue has all its workers, and a pipe or a file lock all the threads of the processes that have it. So
// pools and processes are vertices too. Among the vertices that are stuck, each strongly connected component
// that no edge leaves is one cycle, and the rest wait behind.
#include "observer/diagnose/cycles.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "observer/model/lookup.hpp"

namespace threadvitals::diagnose {
namespace {

struct Vertex {
  /// Empty for a pool or a process.
  Node node;
  /// Any of these could let it go on. With none, it needs nobody.
  std::vector<std::size_t> releasers;
  std::vector<std::size_t> waiters;
  bool stuck = false;
};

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
    for (std::size_t v = free + 1, threads = vertices_.size(); v < threads; ++v) add_edges(v);
    find_stuck();
  }

  std::vector<ProvenCycle> cycles() {
    std::vector<ProvenCycle> found;
    std::vector<bool> assigned(vertices_.size());
    const auto unassigned = [&](std::size_t v) { return vertices_[v].stuck && !assigned[v]; };
    // A search along reversed edges finishes last in a component that no edge leaves.
    const std::vector<std::size_t> order = finishing_order();
    for (auto start = order.rbegin(); start != order.rend(); ++start) {
      if (!unassigned(*start)) continue;
      const auto members = reach(*start, &Vertex::releasers, unassigned);
      auto all = reach(*start, &Vertex::waiters, unassigned);
      for (const std::size_t v : all) assigned[v] = true;
      std::erase_if(all, [&](std::size_t v) { return std::ranges::binary_search(members, v); });
      found.push_back({round_from(members.front()), nodes_of(members), nodes_of(all)});
    }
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
      of_thread_[thread.id] = vertices_.size();
      vertices_.push_back({{&process, &thread}});
    }
  }

  std::size_t of_thread(int id) const {
    const auto found = of_thread_.find(id);
    return found != of_thread_.end() ? found->second : free;
  }

  std::size_t add_vertex(std::vector<std::size_t> releasers) {
    vertices_.push_back({.releasers = std::move(releasers)});
    return vertices_.size() - 1;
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
    const Node node = vertices_[v].node;
    const model::Wait& wait = *node->wait;
    std::vector<std::size_t> releasers;
    if (wait.owner_id != 0) {
      releasers.push_back(of_thread(wait.owner_id));
    } else if (!wait.pool.empty()) {
      releasers.push_back(of_pool(*node.process, wait.pool));
    } else {
      for (const int pid : wait.owner_pids) releasers.push_back(of_process(pid));
    }
    vertices_[v].releasers = std::move(releasers);
  }

  void find_stuck() {
    std::vector<std::size_t> going;
    for (std::size_t v = 0; v < vertices_.size(); ++v) {
      for (const std::size_t releaser : vertices_[v].releasers) vertices_[releaser].waiters.push_back(v);
      vertices_[v].stuck = !vertices_[v].releasers.empty();
      if (!vertices_[v].stuck) going.push_back(v);
    }
    while (!going.empty()) {
      const std::size_t v = going.back();
      going.pop_back();
      for (const std::size_t waiter : vertices_[v].waiters) {
        if (std::exchange(vertices_[waiter].stuck, false)) going.push_back(waiter);
      }
    }
  }

  /// Of a depth-first search of the stuck vertices, from each to its waiters.
  std::vector<std::size_t> finishing_order() const {
    std::vector<std::size_t> order;
    std::vector<bool> seen(vertices_.size());
    std::vector<std::pair<std::size_t, std::size_t>> path;
    const auto enter = [&](std::size_t v) {
      if (!vertices_[v].stuck || seen[v]) return;
      seen[v] = true;
      path.emplace_back(v, 0);
    };
    for (std::size_t start = 0; start < vertices_.size(); ++start) {
      for (enter(start); !path.empty();) {
        auto& [v, next] = path.back();
        if (next < vertices_[v].waiters.size()) {
          enter(vertices_[v].waiters[next++]);
        } else {
          order.push_back(v);
          path.pop_back();
        }
      }
    }
    return order;
  }

  /// In order of vertex, `start` included.
  template <class Accept>
  std::vector<std::size_t> reach(std::size_t start, std::vector<std::size_t> Vertex::*edges,
                                 Accept accept) const {
    std::set<std::size_t> reached{start};
    for (std::vector<std::size_t> pending{start}; !pending.empty();) {
      const std::size_t v = pending.back();
      pending.pop_back();
      for (const std::size_t next : vertices_[v].*edges) {
        if (accept(next) && reached.insert(next).second) pending.push_back(next);
      }
    }
    return {reached.begin(), reached.end()};
  }

  std::vector<Node> round_from(std::size_t start) const {
    std::vector<std::size_t> path;
    std::size_t v = start;
    for (std::set<std::size_t> seen; seen.insert(v).second; v = vertices_[v].releasers.front())
      path.push_back(v);
    path.erase(path.begin(), std::ranges::find(path, v));
    std::rotate(path.begin(), std::ranges::min_element(path), path.end());
    return nodes_of(path);
  }

  std::vector<Node> nodes_of(const std::vector<std::size_t>& vertices) const {
    std::vector<Node> nodes;
    for (const std::size_t v : vertices) {
      if (vertices_[v].node) nodes.push_back(vertices_[v].node);
    }
    return nodes;
  }

  const model::Snapshot& top_;
  std::vector<Vertex> vertices_ = std::vector<Vertex>(1);
  std::unordered_map<int, std::size_t> of_thread_;
  std::map<int, std::size_t> of_process_;
  std::map<const model::Pool*, std::size_t> of_pool_;
};

}  // namespace

std::vector<ProvenCycle> proven_cycles(const model::Snapshot& top) {
  return std::ranges::any_of(top.threads, is_sure) ? CycleSearch(top).cycles() : std::vector<ProvenCycle>();
}

}  // namespace threadvitals::diagnose
