#include "observer/diagnose/idle.hpp"

#include <algorithm>
#include <array>

#include "observer/diagnose/activity.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

using model::WaitKind;

/// A loop that waits for work is near the top of its thread. A wait in the middle of a request is much
/// deeper.
constexpr int shallow_frames = 5;

bool is_in_task(const model::Thread& thread) { return thread.task && !thread.task_long_lived; }

bool waits_for_input(const model::Wait& wait) {
  constexpr std::array calls{"epoll", "poll",     "select",    "accept", "read",
                             "recv",  "io_uring", "getevents", "rcv",    "receive"};
  return wait.kind == WaitKind::io && !wait.writing && !wait.resource.outbound &&
         std::ranges::any_of(
             calls, [&](const char* call) { return wait.system_call.find(call) != std::string::npos; });
}

bool is_lock_function(const model::Frame& frame) {
  constexpr std::array words{"Lock", "_lock", "::lock", "utex", "_contended"};
  const std::string name = model::short_function_name(frame.function);
  return name.starts_with("lock") ||
         std::ranges::any_of(words, [&](const char* word) { return name.find(word) != std::string::npos; });
}

/// What every thread has at the end of its stack. It is the program's own where its runtime is linked in.
bool starts_threads(const model::Frame& frame) {
  constexpr std::array names{"execute_native_thread_routine", "start_thread", "clone", "clone3", "__clone3"};
  return std::ranges::count(names, frame.function) > 0;
}

bool same_function(const model::Frame& a, const model::Frame& b) {
  if (a.function_address != 0 && a.function_address == b.function_address) return true;
  // In another process the same code may lie elsewhere. Rust gives all instances of a generic function one
  // name.
  const bool may_go_by_name = a.function_address == 0 || b.function_address == 0 ||
                              a.address - a.module_offset != b.address - b.module_offset;
  return may_go_by_name && !a.function.empty() && a.function == b.function;
}

/// The functions in which a waiter may be said to take its lock: the first that is no part of locking, and
/// the next few of the application's, in case that was a wrapper. Not the outermost, which all threads may
/// share.
std::vector<const model::Frame*> locking_frames(Node waiter) {
  std::vector<const model::Frame*> frames;
  for (const model::Frame& frame : waiter->frames) {
    if (model::is_in_runtime(*waiter.process, frame) || frame.inlined || starts_threads(frame)) continue;
    if (frames.empty() ? !is_lock_function(frame) : is_application_frame(*waiter.process, frame))
      frames.push_back(&frame);
    if (frames.size() > shallow_frames) break;
  }
  if (frames.size() > 1) frames.pop_back();
  return frames;
}

bool has_near_top(Node node, const std::vector<const model::Frame*>& functions) {
  int application_frames = 0;
  for (const model::Frame& frame : node->frames) {
    if (std::ranges::any_of(functions,
                            [&](const model::Frame* other) { return same_function(frame, *other); }))
      return true;
    if (is_application_frame(*node.process, frame) && ++application_frames > shallow_frames) break;
  }
  return false;
}

bool is_leader(Node node, const std::vector<const model::Frame*>& locking) {
  if (!node->wait || is_in_task(*node.thread) || node->kernel_state != model::KernelState::sleeping ||
      !node->wait->pool.empty())
    return false;
  return (waits_for_input(*node->wait) || node->wait->kind == WaitKind::condition) &&
         has_near_top(node, locking);
}

bool has_leader(const model::Snapshot& process, const std::vector<const model::Frame*>& locking) {
  return std::ranges::any_of(process.threads, [&](const model::Thread& thread) {
    return is_leader({&process, &thread}, locking);
  });
}

bool waits_for_work(const model::Snapshot& snapshot, const model::Thread& thread) {
  const model::Wait& wait = *thread.wait;
  if (is_in_task(thread) || thread.kernel_state == model::KernelState::uninterruptible ||
      wait.kind == WaitKind::future || !wait.pool.empty())
    return false;
  // A supervisor waits for any of its workers. The wait for an only child is as good as that child's own.
  if (wait.kind == WaitKind::child) return wait.owner_pids.size() != 1;
  if (wait.kind == WaitKind::join || (!thread.pool.empty() && !thread.task)) return true;
  if (wait.kind == WaitKind::io && !waits_for_input(wait)) return false;

  int depth = 0;
  for (const model::Frame& frame : thread.frames) {
    if (frame.inlined || !is_application_frame(snapshot, frame)) continue;
    // An event loop can be deep. It is no such loop if it is there to wait for a lock, as a database's are.
    if (++depth > shallow_frames) return wait.kind == WaitKind::io;
    if (is_lock_function(frame)) return false;
  }
  return wait.kind != WaitKind::disk;
}

}  // namespace

bool is_follower(const model::Snapshot& top, Node waiter) {
  constexpr int most_nested_locks = 3;
  for (int depth = 0; depth < most_nested_locks; ++depth) {
    if (!waiter->wait || is_in_task(*waiter.thread)) return false;
    if (!model::is_lock(waiter->wait->kind) && waiter->wait->kind != WaitKind::file_lock) return false;
    if (waiter->wait->progress_address != 0 || waiter->wait->signals_events) return false;
    const std::vector<const model::Frame*> locking = locking_frames(waiter);
    const Node holder = awaited_by(top, waiter);
    if (!holder) {
      // Any thread could be taken for the holder, so only one in the very same function is.
      return waiter->wait->owner_namespace_id == 0 && waiter->wait->kind != WaitKind::rwlock &&
             !locking.empty() && has_leader(*waiter.process, {locking.front()});
    }
    // A process that may not be read must be another of the same kind, and not known to be at other work.
    if (!holder.process->stacks_readable) return holder->name == waiter->name && holder->idle != false;
    if (waiter->wait->owner_id == 0) return has_leader(*holder.process, locking);
    if (is_leader(holder, locking)) return true;
    if (!has_near_top(holder, locking)) return false;
    waiter = holder;
  }
  return false;
}

void mark_idle_threads(model::Snapshot& snapshot, const std::set<int>& in_trouble) {
  // Most threads of a large process are in the same place as the one before.
  const auto is_like = [](const model::Thread& a, const model::Thread& b) {
    return a.wait->kind == b.wait->kind && a.wait->resource.outbound == b.wait->resource.outbound &&
           a.wait->owner_id == b.wait->owner_id && a.wait->owner_pids == b.wait->owner_pids &&
           a.wait->pool == b.wait->pool && a.pool == b.pool && is_in_task(a) == is_in_task(b) &&
           a.kernel_state == b.kernel_state && !a.frames.empty() &&
           std::ranges::equal(a.frames, b.frames, {}, &model::Frame::address, &model::Frame::address);
  };
  const model::Thread* previous = nullptr;
  bool idle = false;
  std::set<int> needed = in_trouble;
  for (model::Thread& thread : snapshot.threads) {
    if (thread.kernel_state == model::KernelState::running) thread.idle = false;
    if (!thread.wait || is_stopped(thread) || snapshot.frozen) continue;
    const bool at_lock = model::is_lock(thread.wait->kind) || thread.wait->kind == WaitKind::file_lock;
    if (previous == nullptr || !is_like(*previous, thread)) {
      idle = at_lock ? is_follower(snapshot, {&snapshot, &thread}) : waits_for_work(snapshot, thread);
    }
    previous = &thread;
    // Nothing is known of a holder whose very system call is hidden.
    const Node holder = idle && at_lock ? awaited_by(snapshot, {&snapshot, &thread}) : Node();
    if (holder && !holder.process->stacks_readable && !holder->idle.has_value()) continue;
    // With no stack, only the kind of its wait says anything.
    if (thread.frames.empty() && idle && thread.wait->kind != WaitKind::io) continue;
    thread.idle = idle;
    if (at_lock && !idle) needed.insert(thread.wait->owner_id);
  }
  for (model::Thread& thread : snapshot.threads) {
    if (needed.contains(thread.id)) thread.idle = false;
  }
}

}  // namespace threadvitals::diagnose
