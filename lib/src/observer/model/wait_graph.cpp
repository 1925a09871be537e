#include "observer/model/wait_graph.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "observer/model/lookup.hpp"

namespace threadvitals::model {
namespace {

Node longest_busy_worker(const Snapshot& process, const std::string& name) {
  const Pool* pool = pool_named(process, name);
  if (pool == nullptr) return {};
  // A task that is declared long-lived is not what a queue waits for, if there is any other.
  const auto longest = std::ranges::max_element(pool->workers, {}, [](const Worker& worker) {
    return worker.task ? std::tuple(true, !worker.task->exempt, worker.task->seconds)
                       : std::tuple(false, false, 0.0);
  });
  if (longest == pool->workers.end() || !longest->task) return {};
  const auto thread = std::ranges::find(process.threads, longest->namespace_thread_id, &Thread::namespace_id);
  return {&process, thread != process.threads.end() ? &*thread : nullptr};
}

/// Any thread of a process can drain a pipe or drop a file lock. One that waits for the waiter's process in
/// turn is the likeliest to be meant, then one that is itself held up, then one that works.
Node most_telling_thread(const Snapshot& process, Node waiter) {
  const auto rank = [&](const Thread& thread) {
    const bool waits_back =
        thread.wait && std::ranges::count(thread.wait->owner_pids, waiter.process->pid) > 0;
    const bool held_up = should_be_short(thread) && seconds_asleep(thread) >= 1;
    return std::tuple(waits_back, held_up, thread.kernel_state == KernelState::running,
                      thread.id == process.pid);
  };
  const auto best = std::ranges::max_element(process.threads, {}, rank);
  return {&process, best != process.threads.end() ? &*best : nullptr};
}

/// Whether `to` is only one of the threads that `from` may be waiting for.
bool is_guess(Node from, Node to) {
  const bool is_sole_thread = from->wait->owner_pids.size() == 1 && to.process->threads.size() == 1;
  return from->wait->owner_id != to->id && !is_sole_thread;
}

}  // namespace

Node Chain::root() const {
  if (!closes_on) return nodes.back();
  return *std::min_element(std::ranges::find(nodes, closes_on), nodes.end(),
                           [](Node a, Node b) { return a->id < b->id; });
}

Node node_with_id(const Snapshot& top, int id) {
  if (const Thread* thread = thread_with_id(top, id)) return {&top, thread};
  for (const Snapshot& other : top.others) {
    if (const Thread* thread = thread_with_id(other, id)) return {&other, thread};
  }
  return {};
}

const Snapshot* process_with_id(const Snapshot& top, int pid) {
  if (pid == top.pid) return &top;
  const auto found = std::ranges::find(top.others, pid, &Snapshot::pid);
  return found != top.others.end() ? &*found : nullptr;
}

bool has_just_got_lock(const Thread& thread) {
  return thread.wait && thread.wait->owner_id == thread.id && !thread.wait->confirmed &&
         !thread.wait->restless && seconds_asleep(thread) < 0.1;
}

bool has_edge(const Thread& thread) {
  return thread.wait && !has_just_got_lock(thread) &&
         (thread.wait->owner_id != 0 || !thread.wait->pool.empty() || !thread.wait->owner_pids.empty());
}

bool should_be_short(const Thread& thread) {
  if (!thread.wait || has_just_got_lock(thread)) return false;
  const Wait& wait = *thread.wait;
  if (is_lock(wait.kind)) return !wait.signals_events;
  if (wait.kind == WaitKind::file_lock || thread.kernel_state == KernelState::uninterruptible) return true;
  // How fast a peer on another machine reads is its own affair.
  using enum Resource::Kind;
  const Resource::Kind kind = wait.resource.kind;
  return wait.writing && (!wait.owner_pids.empty() || kind == Resource::Kind::pipe || kind == file ||
                          kind == device || kind == unix_socket);
}

bool may_stall(const Thread& thread) {
  if (!thread.wait) return false;
  const Wait& wait = *thread.wait;
  // The kernel's logs and traces look like regular files, and are meant to be waited on.
  const bool is_on_disk = wait.resource.kind == Resource::Kind::file &&
                          !wait.resource.name.starts_with("/proc/") &&
                          !wait.resource.name.starts_with("/sys/");
  const bool in_page_fault =
      wait.kind == WaitKind::other && wait.system_call.empty() && !thread.frames.empty();
  return should_be_short(thread) || wait.holds_up_others || (is_on_disk && !wait.timed) || in_page_fault ||
         wait.kind == WaitKind::disk;
}

const Resource* awaited_connection(const Thread& thread) {
  if (!thread.wait) return nullptr;
  const Resource& resource = thread.wait->resource;
  const auto is_connection = [](const Resource& one) { return one.outbound || one.accepted; };
  if (is_connection(resource)) return &resource;
  const bool has_one = resource.kind == Resource::Kind::poll_list &&
                       std::ranges::count_if(resource.members, is_connection) == 1;
  return has_one ? &*std::ranges::find_if(resource.members, is_connection) : nullptr;
}

Node awaited_by(const Snapshot& top, Node waiter) {
  if (!has_edge(*waiter.thread)) return {};
  const Wait& wait = *waiter->wait;
  if (wait.owner_id != 0) {
    if (const Node owner = node_with_id(top, wait.owner_id); owner || wait.owner_pids.empty()) return owner;
  }
  if (!wait.pool.empty()) return longest_busy_worker(*waiter.process, wait.pool);

  // Nothing tells which thread of its own process it waits for.
  for (const int pid : wait.owner_pids) {
    const Snapshot* process = pid != waiter.process->pid ? process_with_id(top, pid) : nullptr;
    if (process != nullptr) return most_telling_thread(*process, waiter);
  }
  return {};
}

Chain chain_from(const Snapshot& top, Node start) {
  constexpr std::size_t longest = 256;
  Chain chain{{start}};
  while (chain.nodes.size() < longest) {
    const Node next = awaited_by(top, chain.nodes.back());
    if (std::ranges::count(chain.nodes, next) > 0) chain.closes_on = next;
    if (!next || chain.closes_on) break;
    chain.nodes.push_back(next);
  }
  return chain;
}

std::set<Cause> causes_behind(const Snapshot& top, std::span<const int> thread_ids) {
  std::map<Cause, std::size_t> waiters;
  for (const int id : thread_ids) {
    const Chain chain = chain_from(top, node_with_id(top, id));
    // Only an incident of the process at fault would have the stack that matters.
    if (chain.root()->frames.empty()) continue;
    std::set<Cause> causes;
    if (std::ranges::adjacent_find(chain.nodes, is_guess) == chain.nodes.end())
      causes.insert({Cause::Type::thread, static_cast<std::uint64_t>(chain.root()->id)});
    for (const Node node : chain.nodes) {
      const Resource* connection = awaited_connection(*node.thread);
      if (connection != nullptr && connection->waiting_at != 0)
        causes.insert({Cause::Type::listener, connection->waiting_at});
    }
    for (const Cause& cause : causes) ++waiters[cause];
  }
  std::set<Cause> shared;
  for (const auto& [cause, count] : waiters) {
    if (count * 2 > thread_ids.size()) shared.insert(cause);
  }
  return shared;
}

}  // namespace threadvitals::model
