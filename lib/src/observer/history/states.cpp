#include "observer/history/states.hpp"

#include <algorithm>
#include <span>

#include "observer/classify/role.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::history {
namespace {

/// A runaway recursion must not push all else out of the history.
constexpr std::size_t most_stored_frames = 256;

Cause cause_of(const model::Snapshot& snapshot, const model::Thread& thread, const State& state) {
  using enum Cause::Kind;
  if (model::is_stopped(thread.kernel_state)) return {stopped};
  if (state.is_running()) return {running, classify::group_of(thread)};
  if (thread.idle == true || !thread.wait) return {};
  if (state.awaited && state.is_at_lock()) return {lock, state.awaited->name};
  // Each waiter may have a task or a connection of its own.
  return {!thread.idle    ? unknown_place
          : state.awaited ? other_want
                          : place,
          thread.wait->pool, classify::place_of(snapshot, thread)};
}

}  // namespace

bool State::is_at_lock() const {
  const auto kind = activity.wait_kind;
  return kind && (model::is_lock(*kind) || kind == model::WaitKind::file_lock);
}

std::size_t State::bytes() const {
  return activity.system_call.capacity() + activity.resource.capacity() + activity.lock_name.capacity() +
         activity.pool.capacity() + (activity.task ? activity.task->capacity() : 0) +
         activity.group.capacity() + cause.name.capacity() + cause.place.location.function.capacity() +
         cause.place.location.library_function.capacity() +
         (awaited ? awaited->name.capacity() + awaited->pool.capacity() : 0);
}

std::shared_ptr<const StoredStack> States::stack_of(const model::Snapshot& snapshot,
                                                    const model::Thread& thread) {
  const std::size_t count = std::min(thread.frames.size(), most_stored_frames);
  StoredStack stack{.complete = thread.stack_complete && count == thread.frames.size()};
  stack.frames.reserve(count);
  const model::Module* last_module = nullptr;
  std::shared_ptr<const StoredModule> module;
  for (const model::Frame& frame : std::span(thread.frames).first(count)) {
    if (const model::Module* its = model::module_of(snapshot, frame); its != last_module) {
      module = its != nullptr ? modules_.intern({*its}) : nullptr;
      last_module = its;
    }
    StoredFrame stored{frame, module};
    stored.frame.module.reset();
    stored.frame.stack_pointer = 0;
    // A running thread is at another instruction each time, which would make every stack a new one.
    if (stack.frames.empty() && thread.kernel_state == model::KernelState::running &&
        frame.function_address != 0 && module) {
      stored.frame.module_offset -= frame.address - frame.function_address;
      stored.frame.address = frame.function_address;
    }
    stack.frames.push_back(frames_.intern(std::move(stored)));
  }
  return stacks_.intern(std::move(stack));
}

Entry States::entry_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  State state{.activity = {.state = thread.state,
                           .kernel_state = thread.kernel_state,
                           .idle = thread.idle == true,
                           .pool = thread.pool,
                           .task = thread.task,
                           .group = thread.group},
              .stack = stack_of(snapshot, thread)};
  if (const auto& wait = thread.wait) {
    state.activity.wait_kind = wait->kind;
    state.activity.system_call = wait->system_call;
    state.activity.owner_id = wait->owner_id;
    // What idle threads wait on tells nothing, and would keep them from sharing a state.
    if (!state.activity.idle) state.activity.resource = model::resource_text(wait->resource);
    if (!state.activity.idle || state.is_at_lock()) state.activity.lock_name = wait->lock_name;
    if (!state.activity.idle && !wait->signals_events && !wait->takes_turns &&
        !model::is_stopped(thread.kernel_state) && classify::wants_something(thread)) {
      state.awaited = classify::awaited_of(thread);
      if (wait->owner_pids.size() == 1) state.owner_pid = wait->owner_pids.front();
    }
  }
  state.cause = cause_of(snapshot, thread, state);
  return {identities_.intern({thread.id, thread.name}), states_.intern(std::move(state))};
}

std::shared_ptr<const State> States::as_holder(State state) {
  state.activity.idle = false;
  return states_.intern(std::move(state));
}

void States::collect() {
  // Each kind before the kinds that it points to.
  identities_.collect();
  states_.collect();
  stacks_.collect();
  frames_.collect();
  modules_.collect();
}

std::size_t States::bytes() const {
  return modules_.bytes() + frames_.bytes() + stacks_.bytes() + states_.bytes() + identities_.bytes();
}

std::size_t Expander::index_of(const StoredModule& stored) {
  if (const auto known = indexes_.find(&stored); known != indexes_.end()) return known->second;
  std::vector<model::Module>& modules = process_.modules;
  const auto same = std::ranges::find_if(modules, [&](const model::Module& module) {
    return module.load_bias == stored.module.load_bias && module.path == stored.module.path &&
           module.build_id == stored.module.build_id;
  });
  const auto index = static_cast<std::size_t>(same - modules.begin());
  if (index == modules.size()) modules.push_back(stored.module);
  return indexes_[&stored] = index;
}

model::Stack Expander::stack(const StoredStack& stored, std::size_t most_frames) {
  const std::size_t count = std::min(stored.frames.size(), most_frames);
  model::Stack stack{.complete = stored.complete && count == stored.frames.size()};
  stack.frames.reserve(count);
  for (const auto& frame : std::span(stored.frames).first(count)) {
    stack.frames.push_back(frame->frame);
    if (frame->module) stack.frames.back().module = index_of(*frame->module);
  }
  return stack;
}

model::Thread Expander::thread(const Entry& entry) {
  const model::Activity& activity = entry.state->activity;
  model::Thread thread{.id = entry.thread->id,
                       .name = entry.thread->name,
                       .state = activity.state,
                       .kernel_state = activity.kernel_state};
  thread.idle = activity.idle;
  thread.pool = activity.pool;
  thread.task = activity.task;
  thread.group = activity.group;
  thread.frames = stack(*entry.state->stack).frames;
  if (!activity.wait_kind) return thread;
  model::Wait& wait = thread.wait.emplace();
  wait.kind = *activity.wait_kind;
  wait.system_call = activity.system_call;
  wait.timed = activity.state == model::ThreadState::timed_waiting;
  wait.resource = model::recorded_resource(activity.resource);
  wait.lock_name = activity.lock_name;
  wait.owner_id = activity.owner_id;
  // What it waited on is kept only as text, so these stand in for the evidence that classified it.
  wait.resource.listening = activity.idle;
  wait.resource.outbound = entry.state->cause.kind == Cause::Kind::place;
  return thread;
}

}  // namespace threadvitals::history
