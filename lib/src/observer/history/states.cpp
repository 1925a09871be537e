#include "observer/history/states.hpp"

#include <algorithm>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/chain_text.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::history {
namespace {

/// A runaway recursion must not push all else out of the history.
constexpr std::size_t most_stored_frames = 256;

bool wants_something(const model::Thread& thread) {
  if (!thread.wait || thread.wait->signals_events || diagnose::is_stopped(thread)) return false;
  if (thread.kernel_state == model::KernelState::uninterruptible) return diagnose::has_edge(thread);
  const bool reads = thread.wait->kind == model::WaitKind::io && !thread.wait->writing;
  return model::is_lock(thread.wait->kind) || diagnose::should_be_short(thread) ||
         (diagnose::has_edge(thread) && !reads);
}

std::string cause_of(const model::Snapshot& snapshot, const model::Thread& thread, const State& state) {
  if (diagnose::is_stopped(thread)) return "stopped";
  if (state.is_running())
    return "running " + (thread.pool.empty() ? model::name_without_number(thread.name) : thread.pool);
  if (thread.idle != false || !thread.wait) return {};
  if (state.awaited.empty()) return diagnose::place_text(snapshot, thread);
  if (state.is_at_lock()) return "lock " + state.awaited;
  // Each waiter may have a task or a connection of its own.
  return "for " + thread.wait->pool + ' ' + diagnose::place_text(snapshot, thread);
}

}  // namespace

bool State::is_at_lock() const {
  const auto kind = activity.wait_kind;
  return kind && (model::is_lock(*kind) || kind == model::WaitKind::file_lock);
}

std::size_t State::bytes() const {
  return activity.system_call.capacity() + activity.resource.capacity() + activity.lock_name.capacity() +
         activity.pool.capacity() + (activity.task ? activity.task->capacity() : 0) + cause.capacity() +
         awaited.capacity();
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
                           .task = thread.task},
              .stack = stack_of(snapshot, thread)};
  if (const auto& wait = thread.wait) {
    state.activity.wait_kind = wait->kind;
    state.activity.system_call = wait->system_call;
    state.activity.owner_id = wait->owner_id;
    // What idle threads wait on tells nothing, and would keep them from sharing a state.
    if (!state.activity.idle) state.activity.resource = model::resource_text(wait->resource);
    if (!state.activity.idle || state.is_at_lock()) state.activity.lock_name = wait->lock_name;
    if (!state.activity.idle && wants_something(thread)) {
      state.awaited = diagnose::awaited_text(thread);
      state.tie = diagnose::tie_text(thread);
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
  thread.frames = stack(*entry.state->stack).frames;
  if (!activity.wait_kind) return thread;
  model::Wait& wait = thread.wait.emplace();
  wait.kind = *activity.wait_kind;
  wait.system_call = activity.system_call;
  wait.timed = activity.state == model::ThreadState::timed_waiting;
  wait.resource = model::recorded_resource(activity.resource);
  wait.lock_name = activity.lock_name;
  wait.owner_id = activity.owner_id;
  // Input that is not new work is an answer.
  wait.resource.outbound = wait.kind == model::WaitKind::io && !activity.idle;
  return thread;
}

}  // namespace threadvitals::history
