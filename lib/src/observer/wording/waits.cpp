#include "observer/wording/waits.hpp"

#include <algorithm>
#include <array>

#include "observer/classify/role.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::wording {
namespace {

using model::Chain;
using model::Node;

std::string process_text(const model::Snapshot& process) {
  return process.process + " (pid " + std::to_string(process.pid) +
         (process.title.empty() ? "" : ", \"" + process.title + '"') + ')';
}

/// What the thread at the end of a chain does: "has been in recvfrom under Db::query for 12 s".
std::string activity_text(Node node) {
  const model::Thread& thread = *node.thread;
  std::string place = place_text(*node.process, thread);
  if (thread.wait && thread.wait->resource && thread.wait->owner_pids.empty())
    place += " (" + model::resource_text(thread.wait->resource) + ')';
  if (thread.wait && !thread.wait->kernel_function.empty())
    place += ", uninterruptibly in " + thread.wait->kernel_function;

  if (const double asleep = model::seconds_asleep(thread); asleep >= 1) {
    return "has been " + place + " for " + (thread.wait_seconds ? "" : "at least ") +
           model::duration_text(asleep);
  }
  if (thread.awake_seconds.value_or(0) >= 1) {
    return "is " + place + ", and has not slept for " + model::duration_text(*thread.awake_seconds);
  }
  if (!thread.task) return "is " + place;
  return "is " + place + ", " + model::duration_text(thread.task_seconds) + " into " +
         model::task_text(*thread.task, thread.context);
}

/// "waits for g_db under Cart::pay", or what it does if it waits for nothing in particular.
std::string link_text(Node node) {
  if (has_just_got_lock(*node.thread)) return "has just got it";
  if (!classify::wants_something(*node.thread) || model::is_stopped(node->kernel_state))
    return activity_text(node);
  return "waits for " + awaited_text(*node.thread) + location_text(*node.process, *node.thread);
}

}  // namespace

std::string awaited_text(const classify::Awaited& awaited) {
  using enum classify::Awaited::Kind;
  constexpr std::array streams{"stdin", "stdout", "stderr"};
  std::string name =
      awaited.name + (awaited.stream ? std::string(" (its ") + streams.at(*awaited.stream) + ')' : "");
  switch (awaited.kind) {
    case lock:
      break;
    case file_lock:
      return "a lock on " + (name.empty() ? "a file" : name);
    case running_task:
      return model::task_text(name) + (awaited.pool.empty() ? "" : " of pool " + awaited.pool);
    case queued_task:
      return model::task_text(name) + ", queued in pool " + awaited.pool;
    case room_in_pool:
      return "room in pool " + awaited.pool;
    case future:
      return "a future";
    case thread_end:
      return "a thread to end";
    case child_end:
      return "a child to end";
    case vfork_child:
      return "its vfork child to exec or end";
    case room_to_write:
      return "room to write to " + name;
    case data:
      return "data from " + name;
  }
  return name;
}

std::string awaited_text(const model::Snapshot& top, Threads waiters) {
  const classify::Awaited first = classify::awaited_of(*waiters.front());
  const bool is_shared = std::ranges::all_of(
      waiters, [&](const model::Thread* one) { return classify::awaited_of(*one) == first; });
  return (is_shared ? "" : "several things, such as ") + awaited_text(first) + location_text(top, waiters);
}

std::string node_text(const model::Snapshot& top, Node node) {
  if (node.process == &top) return model::thread_text(*node.thread);
  if (node->id == node.process->pid) return process_text(*node.process);
  return model::thread_text(*node.thread) + " of " + process_text(*node.process);
}

std::string tie_text(const classify::Awaited& awaited) {
  using enum classify::Awaited::Kind;
  const classify::Awaited::Kind kind = awaited.kind;
  if (kind == running_task || kind == future) return "run by";
  if (kind == queued_task || kind == room_in_pool) return "behind";
  if (kind == thread_end || kind == child_end || kind == vfork_child) return "namely";
  return kind == room_to_write ? "read by" : kind == data ? "waiting on" : "held by";
}

std::string rest_of_chain(const model::Snapshot& top, Node waiter, bool after_peer) {
  constexpr std::size_t most_links = 5;
  const Chain chain = chain_from(top, waiter);
  std::string text;
  const auto add_tie = [&](Node from, Node to) {
    text += after_peer && text.empty() ? ". That is " : ", " + tie_text(*from.thread) + ' ';
    if (from == to) {
      text += "itself";
    } else if (from->wait->owner_id == 0 && to.process == &top && from.process != &top) {
      // It is the whole process that is waited for.
      text += process_text(top);
    } else {
      text += node_text(top, to);
    }
    const std::size_t more = from->wait->owner_pids.size();
    if (more > 1) text += " among " + std::to_string(more) + " processes";
  };

  for (std::size_t i = 1; i < chain.nodes.size(); ++i) {
    const bool is_last = i + 1 == chain.nodes.size();
    if (i > most_links && !is_last) continue;
    if (i > most_links + 1) text += ", and so on to a wait";
    add_tie(chain.nodes[i - 1], chain.nodes[i]);
    text += ", which " + link_text(chain.nodes[i]);
  }
  // A worker that waits for its own pool's queue is not behind itself in particular.
  const Node last = chain.nodes.back();
  if (chain.closes_on && (chain.closes_on != last || last->wait->owner_id != 0 || last->wait->pool.empty()))
    add_tie(last, chain.closes_on);
  return text;
}

std::string rest_of_chains(const model::Snapshot& top, Threads waiters, bool after_peer) {
  const Node first = node_with_id(top, waiters.front()->id);
  const Node next = awaited_by(top, first);
  const bool is_shared = std::ranges::all_of(
      waiters, [&](const model::Thread* one) { return awaited_by(top, node_with_id(top, one->id)) == next; });
  std::string rest = rest_of_chain(top, first, after_peer && is_shared);
  if (is_shared || rest.empty()) return rest;
  return "; of these, " + model::thread_text(*first.thread) + " waits for " + awaited_text(*first.thread) +
         rest;
}

std::vector<model::ChainLink> chain_links(const model::Snapshot& top, Node waiter) {
  const Chain chain = chain_from(top, waiter);
  std::vector<model::ChainLink> links;
  for (const Node node : chain.nodes) {
    model::ChainLink& link =
        links.emplace_back(model::ChainLink{.thread_id = node->id, .who = node_text(top, node)});
    if (node->task) link.work = "pool " + node->pool + ", " + model::task_text(*node->task, node->context);
    link.activity = activity_text(node);
    if (node.process != &top) link.pid = node.process->pid;
    const bool goes_on = node != chain.nodes.back() || chain.closes_on;
    if (goes_on || (node->wait && should_be_short(*node.thread) &&
                    node->kernel_state != model::KernelState::uninterruptible))
      link.awaited = awaited_text(*node.thread);
    if (goes_on) link.tie = tie_text(*node.thread);
  }
  if (chain.closes_on) {
    links.push_back({.thread_id = chain.closes_on->id,
                     .who = node_text(top, chain.closes_on),
                     .activity = "closes the cycle",
                     .pid = chain.closes_on.process == &top ? 0 : chain.closes_on.process->pid});
  }
  return links;
}

}  // namespace threadvitals::wording
