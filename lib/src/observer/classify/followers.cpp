#include "observer/classify/followers.hpp"

#include <algorithm>
#include <span>

#include "observer/classify/frames.hpp"
#include "observer/model/lookup.hpp"

namespace threadvitals::classify {
namespace {

using model::Node;

bool is_same_function(const model::Frame& a, const model::Frame& b) {
  if (a.function_address != 0 && a.function_address == b.function_address) return true;
  // In another process the same code may lie elsewhere. Rust gives all instances of a generic function one
  // name.
  const bool may_go_by_name = a.function_address == 0 || b.function_address == 0 ||
                              a.address - a.module_offset != b.address - b.module_offset;
  return may_go_by_name && !a.function.empty() && a.function == b.function;
}

/// The first frame from `start` on that is no part of taking a lock. Null if there is none.
const model::Frame* asking_frame(Node waiter, const model::Frame* start) {
  const std::span rest(start, waiter->frames.data() + waiter->frames.size());
  const auto frame = std::ranges::find_if(rest, [&](const model::Frame& one) {
    return !one.inlined && !model::is_in_runtime(*waiter.process, one) && !is_lock_function(one);
  });
  return frame != rest.end() ? &*frame : nullptr;
}

/// Whether it waits in `function` itself, or in a runtime or library that `function` has called.
bool waits_in(Node node, const model::Frame& function) {
  for (const model::Frame& frame : node->frames) {
    if (is_same_function(frame, function)) return true;
    if (!frame.inlined && is_application_frame(*node.process, frame) && !is_lock_function(frame) &&
        !is_in_system_library(*node.process, frame)) {
      return false;
    }
  }
  return false;
}

bool leads(Node holder, Node waiter, const model::Frame& asking) {
  if (!holder->wait || holder->idle == false) return false;
  // Nobody takes turns at a sleep, or at waiting for a signal or a child.
  if (holder->wait->kind != model::WaitKind::io && holder->wait->kind != model::WaitKind::condition)
    return false;
  // Nothing else tells a wait for work on a channel or a condition variable from a wait for an answer.
  if (!holder->idle) return waits_in(holder, asking);
  const auto is_under = [&](const model::Frame* function) {
    return function != nullptr && std::ranges::any_of(holder->frames, [&](const model::Frame& frame) {
             return is_same_function(frame, *function);
           });
  };
  // A function that has no name may be a wrapper of the lock.
  return is_under(&asking) || (asking.function.empty() && is_under(asking_frame(waiter, &asking + 1)));
}

Node any_leader_in(const model::Snapshot& process, Node waiter, const model::Frame& asking) {
  const auto leader = std::ranges::find_if(process.threads, [&](const model::Thread& thread) {
    return !model::waits_for_lock(thread) && leads({&process, &thread}, waiter, asking);
  });
  return {&process, leader != process.threads.end() ? &*leader : nullptr};
}

}  // namespace

Node leader_of(const model::Snapshot& top, Node waiter) {
  constexpr int most_nested_locks = 3;
  for (int depth = 0; depth < most_nested_locks; ++depth) {
    const model::Wait& wait = *waiter->wait;
    if (model::is_in_task(*waiter.thread) || wait.progress_address != 0 || wait.signals_events) break;
    const Node holder = model::awaited_by(top, waiter);
    // A process that may not be read must be another of the same kind, and not known to be at other work.
    if (holder && !holder.process->stacks_readable)
      return holder->name == waiter->name && holder->idle != false ? holder : Node();
    const model::Frame* asking = asking_frame(waiter, waiter->frames.data());
    if (asking == nullptr) break;
    if (!holder) {
      const bool has_one_unknown_holder =
          wait.owner_namespace_id == 0 && wait.kind != model::WaitKind::rwlock;
      return has_one_unknown_holder ? any_leader_in(*waiter.process, waiter, *asking) : Node();
    }
    // Any thread of a process may hold its lock on a file.
    if (wait.owner_id == 0) return any_leader_in(*holder.process, waiter, *asking);
    if (!model::waits_for_lock(*holder.thread)) return leads(holder, waiter, *asking) ? holder : Node();
    if (!waits_in(holder, *asking)) break;
    waiter = holder;
  }
  return {};
}

}  // namespace threadvitals::classify
