#include "observer/diagnose/chain_text.hpp"

#include <array>

#include "observer/diagnose/activity.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

bool reads(const model::Thread& thread) {
  return thread.wait && thread.wait->kind == model::WaitKind::io && !thread.wait->writing;
}

std::string process_text(const model::Snapshot& process) {
  return process.process + " (pid " + std::to_string(process.pid) +
         (process.title.empty() ? "" : ", \"" + process.title + '"') + ')';
}

/// "waits for g_db under Cart::pay", or what it does if it waits for nothing in particular.
std::string link_text(Node node) {
  if (has_just_got_lock(*node.thread)) return "has just got it";
  const bool waits =
      (has_edge(*node.thread) && !reads(*node.thread)) ||
      (should_be_short(*node.thread) && node->kernel_state != model::KernelState::uninterruptible);
  if (!waits || is_stopped(*node.thread)) return activity_text(node);
  return "waits for " + awaited_text(*node.thread) + within_call(*node.process, *node.thread);
}

}  // namespace

std::string awaited_text(const model::Thread& waiter) {
  const model::Wait& wait = *waiter.wait;
  if (wait.task && wait.pool.empty()) return model::task_text(*wait.task);
  if (wait.task)
    return model::task_text(*wait.task) + (wait.owner_id == 0 ? ", queued in pool " : " of pool ") +
           wait.pool;
  if (!wait.pool.empty()) return "room in pool " + wait.pool;
  if (wait.kind == model::WaitKind::future) return "a future";
  if (wait.kind == model::WaitKind::join) return "a thread to end";
  if (wait.kind == model::WaitKind::child)
    return waiter.kernel_state == model::KernelState::uninterruptible ? "its vfork child to exec or end"
                                                                      : "a child to end";
  if (wait.kind == model::WaitKind::file_lock)
    return "a lock on " + (!wait.resource ? "a file" : model::resource_text(wait.resource));
  if (model::is_lock(wait.kind) || !wait.resource) return lock_text(waiter);
  constexpr std::array streams{"stdin", "stdout", "stderr"};
  const int descriptor = wait.descriptor.value_or(-1);
  const std::string stream =
      descriptor >= 0 && descriptor < 3 ? std::string(" (its ") + streams.at(descriptor) + ')' : "";
  return (wait.writing ? "room to write to " : "data from ") + model::resource_text(wait.resource) + stream;
}

std::string node_text(const model::Snapshot& top, Node node) {
  if (node.process == &top) return model::thread_text(*node.thread);
  if (node->id == node.process->pid) return process_text(*node.process);
  return model::thread_text(*node.thread) + " of " + process_text(*node.process);
}

std::string tie_text(const model::Thread& waiter) {
  const model::Wait& wait = *waiter.wait;
  if (wait.task || !wait.pool.empty()) return wait.owner_id != 0 ? "run by" : "behind";
  if (wait.kind == model::WaitKind::join || wait.kind == model::WaitKind::child) return "namely";
  if (wait.kind == model::WaitKind::io) return wait.writing ? "read by" : "waiting on";
  return "held by";
}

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

std::string rest_of_chain(const model::Snapshot& top, Node waiter) {
  constexpr std::size_t most_links = 5;
  const Chain chain = chain_from(top, waiter);
  std::string text;
  const auto add_tie = [&](Node from, Node to) {
    text += ", " + tie_text(*from.thread) + ' ';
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

std::vector<model::ChainLink> chain_links(const model::Snapshot& top, Node waiter) {
  const Chain chain = chain_from(top, waiter);
  std::vector<model::ChainLink> links;
  for (const Node node : chain.nodes) {
    model::ChainLink& link =
        links.emplace_back(model::ChainLink{.thread_id = node->id, .who = node_text(top, node)});
    if (node->task) link.work = "pool " + node->pool + ", " + model::task_text(*node->task, node->context);
    link.activity = activity_text(node);
    const bool goes_on = node != chain.nodes.back() || chain.closes_on;
    if (goes_on || (node->wait && should_be_short(*node.thread) &&
                    node->kernel_state != model::KernelState::uninterruptible))
      link.awaited = awaited_text(*node.thread);
    if (goes_on) link.tie = tie_text(*node.thread);
  }
  if (chain.closes_on) {
    links.push_back({.thread_id = chain.closes_on->id,
                     .who = node_text(top, chain.closes_on),
                     .activity = "closes the cycle"});
  }
  return links;
}

}  // namespace threadvitals::diagnose
