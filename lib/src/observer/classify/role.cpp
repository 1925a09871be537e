#include "observer/classify/role.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "observer/classify/followers.hpp"
#include "observer/classify/frames.hpp"
#include "observer/classify/place.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::classify {
namespace {

using model::Resource;
using model::WaitKind;
using Idle = std::optional<bool>;

/// A bound socket with no peer takes datagrams from anyone.
bool is_listener(const Resource& resource) {
  return resource.listening || (resource.kind == Resource::Kind::udp && resource.peer.empty());
}

/// A thread that reads one accepted connection may wait for the next request, or for the rest of this one.
/// One that watches it among other things is an event loop, and is free for whatever comes.
Idle is_idle_on(const model::Thread& thread) {
  const model::Wait& wait = *thread.wait;
  const Resource& resource = wait.resource;
  if (wait.writing || resource.outbound || resource.kind == Resource::Kind::file) return false;
  if (wait.system_call == "connect" || model::waits_in_open(thread)) return false;
  if (wait.system_call == "accept" || wait.system_call == "accept4" || is_listener(resource)) return true;
  if (std::ranges::any_of(resource.members,
                          [](const Resource& one) { return is_listener(one) || one.accepted; }))
    return true;
  // A client library polls its connection, beside a descriptor that can wake it.
  if (resource.kind == Resource::Kind::poll_list &&
      std::ranges::any_of(resource.members, &Resource::outbound))
    return false;
  return std::nullopt;
}

/// In a handler, such a wait holds up whatever was interrupted, as when a collector stops the world.
bool waits_only_for_signals(const model::Thread& thread) {
  const model::Wait& wait = *thread.wait;
  const bool for_signal = (wait.kind == WaitKind::sleep && !wait.timed) ||
                          wait.system_call == "rt_sigsuspend" || wait.system_call == "rt_sigtimedwait";
  return for_signal && std::ranges::none_of(thread.frames, &model::Frame::interrupted);
}

/// By its own wait alone.
Idle is_idle(const model::Snapshot& snapshot, const model::Thread& thread) {
  if (thread.kernel_state == model::KernelState::running) return false;
  if (!thread.wait || model::is_stopped(thread.kernel_state) || snapshot.frozen) return std::nullopt;
  const model::Wait& wait = *thread.wait;
  const bool in_page_fault = wait.kind == WaitKind::other && wait.system_call.empty();
  if (model::is_in_task(thread) || wait.holds_up_others ||
      thread.kernel_state == model::KernelState::uninterruptible || in_page_fault ||
      wait.kind == WaitKind::disk || wait.kind == WaitKind::future || !wait.pool.empty()) {
    return false;
  }
  if (awaits_musl_resolver(thread)) return false;
  if (model::waits_for_lock(thread)) return wait.signals_events ? Idle() : false;
  if (wait.kind == WaitKind::io) {
    if (const Idle idle = is_idle_on(thread)) return idle;
  }
  const bool is_free_worker = (!thread.pool.empty() && !thread.task) || is_free_python_worker(thread);
  const bool is_supervisor = wait.resource.kind == Resource::Kind::children;
  return is_free_worker || is_supervisor || waits_only_for_signals(thread) ? true : Idle();
}

/// A follower is as idle as its leader is known to be, and so is a thread that joins another.
void mark_dependent_threads(const model::Snapshot& top, model::Snapshot& process) {
  // The search for a leader may pass over every thread, and most waiters for one lock are in one place.
  std::map<std::pair<std::uint64_t, std::vector<std::uint64_t>>, model::Node> leaders;
  for (model::Thread& thread : process.threads) {
    if (thread.wait && thread.wait->kind == WaitKind::join && !thread.idle) {
      const model::Thread* joined = model::owner_of(process, thread);
      if (joined != nullptr && joined->idle == true) thread.idle = true;
    }
    if (!model::waits_for_lock(thread) || thread.idle != false || model::is_in_task(thread)) continue;
    std::vector<std::uint64_t> stack{thread.wait->resource.inode};
    for (const model::Frame& frame : thread.frames) stack.push_back(frame.address);
    const auto [leader, is_new] = leaders.try_emplace({thread.wait->lock_address, std::move(stack)});
    if (is_new) leader->second = leader_of(top, {&process, &thread});
    thread.wait->takes_turns = static_cast<bool>(leader->second);
    if (leader->second) thread.idle = leader->second->idle;
  }
}

}  // namespace

/// A thread may join another for as long as the process lives, and open a FIFO to wait for a writer. But an
/// exit is meant to end, and it takes only one thread to wait for a FIFO.
void mark_waits_that_hold_up_others(model::Snapshot& process) {
  std::map<std::string, std::vector<model::Wait*>> opening;
  for (model::Thread& thread : process.threads) {
    if (model::waits_in_open(thread)) opening[thread.wait->resource.name].push_back(&*thread.wait);
    if (!thread.wait || thread.wait->kind != WaitKind::join) continue;
    const Location location = location_of(process, thread);
    if (location.call == "exit" || location.during == "exit") thread.wait->holds_up_others = true;
  }
  for (const auto& [path, waits] : opening) {
    for (model::Wait* wait : waits) wait->holds_up_others |= waits.size() > 1 && !path.empty();
  }
}

void mark_idle_threads(model::Snapshot& snapshot) {
  std::vector<model::Snapshot*> processes{&snapshot};
  for (model::Snapshot& other : snapshot.others) {
    if (other.stacks_readable) processes.push_back(&other);
  }
  for (model::Snapshot* process : processes) {
    mark_waits_that_hold_up_others(*process);
    for (model::Thread& thread : process->threads) thread.idle = is_idle(*process, thread);
  }
  for (model::Snapshot* process : processes) mark_dependent_threads(snapshot, *process);

  std::set<int> needed;
  for (const model::Thread& thread : snapshot.threads) {
    if (model::waits_for_lock(thread) && thread.idle == false) needed.insert(thread.wait->owner_id);
  }
  for (model::Thread& thread : snapshot.threads) {
    if (needed.contains(thread.id)) thread.idle = false;
  }
}

bool wants_something(const model::Thread& thread) {
  if (!thread.wait) return false;
  const bool reads = thread.wait->kind == WaitKind::io && !thread.wait->writing;
  if (thread.kernel_state == model::KernelState::uninterruptible) return model::has_edge(thread);
  return model::is_lock(thread.wait->kind) || model::should_be_short(thread) ||
         (model::has_edge(thread) && !reads);
}

Role role_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  if (thread.kernel_state == model::KernelState::zombie) return Role::exited;
  if (model::is_observer_at_rest(snapshot, thread)) return Role::observer;
  if (thread.idle == true) return Role::idle;
  if (model::is_stopped(thread.kernel_state) || snapshot.frozen) return Role::unread;
  if (thread.kernel_state == model::KernelState::running) {
    const bool is_busy = thread.cpu_share.value_or(1) >= 0.25 || thread.awake_seconds.value_or(0) >= 1;
    return is_busy ? Role::computing : Role::running;
  }
  if (thread.kernel_state == model::KernelState::uninterruptible) return Role::uninterruptible;
  if (!thread.wait) return Role::unread;
  if (!thread.idle) return Role::unknown;
  return wants_something(thread) ? Role::blocked : Role::working;
}

std::string default_group(std::string_view thread_name, const std::string& pool) {
  return pool.empty() ? model::name_without_number(thread_name) : pool;
}

}  // namespace threadvitals::classify
