#include "observer/classify/place.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "observer/classify/frames.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::classify {
namespace {

using Frames = std::span<const model::Frame>;

/// The application's innermost frame. Inner functions often have no names, so a named one close by is
/// preferred.
Frames::iterator innermost_named(const model::Snapshot& snapshot, Frames frames) {
  constexpr int most_passed_over = 8;
  auto innermost = frames.end();
  int passed_over = 0;
  for (auto frame = frames.begin(); frame != frames.end() && passed_over <= most_passed_over; ++frame) {
    if (!is_application_frame(snapshot, *frame)) continue;
    if (!frame->function.empty()) return frame;
    if (passed_over++ == 0) innermost = frame;
  }
  return innermost;
}

std::string outermost_well_known_call(const model::Snapshot& snapshot, Frames frames) {
  const auto call = std::find_if(frames.rbegin(), frames.rend(), [&](const model::Frame& frame) {
    return is_well_known_call(snapshot, frame);
  });
  return call != frames.rend() ? call->function : "";
}

bool is_python(const model::Frame& frame) { return frame.language == model::Language::python; }

/// Whether it is the program's own, and not a script that only starts an installed one.
bool is_own_python(const model::Snapshot& snapshot, const model::Frame& frame) {
  const bool is_launcher = frame.function == "<module>" && frame.file.find("bin/") != std::string::npos &&
                           !frame.file.ends_with(".py");
  return is_python(frame) && !is_launcher && !is_in_system_library(snapshot, frame);
}

/// `frames` has some of Python's. A program may itself be an installed package.
Location python_location(const model::Snapshot& snapshot, Frames frames) {
  auto own = std::ranges::find_if(frames, [&](const auto& frame) { return is_own_python(snapshot, frame); });
  if (own == frames.end())
    own = std::ranges::find_if(
        frames, [](const auto& frame) { return is_python(frame) && !is_in_python_library(frame); });
  if (own == frames.end()) own = std::ranges::find_if(frames, is_python);
  const Frames inside(frames.begin(), own);
  Location location{.call = outermost_well_known_call(snapshot, inside),
                    .function = model::frame_text(snapshot, *own)};
  // What the program has called says the most: "urlopen", and not "SocketIO.readinto".
  if (const auto called = std::find_if(inside.rbegin(), inside.rend(), is_python); called != inside.rend()) {
    location.library_function = called->function;
  } else if (const auto native = innermost_named(snapshot, inside);
             native != inside.end() && !native->function.empty()) {
    location.library_function = application_name(snapshot, *native);
  }
  return location;
}

Place::State state_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  using enum Place::State;
  if (model::is_stopped(thread.kernel_state)) return stopped;
  if (snapshot.frozen) return frozen;
  if (thread.wait) return in_wait;
  if (thread.state == model::ThreadState::runnable) return waits_for_cpu(thread) ? waiting_for_cpu : on_cpu;
  return thread.kernel_state == model::KernelState::uninterruptible ? uninterruptible : asleep;
}

}  // namespace

Location location_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  const Frames frames = thread.frames;
  if (std::ranges::any_of(frames, is_python)) return python_location(snapshot, frames);
  const auto inner = innermost_named(snapshot, frames);
  Location location{.call = outermost_well_known_call(snapshot, {frames.begin(), inner}),
                    .during = outermost_well_known_call(snapshot, {inner, frames.end()})};
  if (inner == frames.end()) return location;
  location.function = application_name(snapshot, *inner);
  if (!is_in_system_library(snapshot, *inner)) return location;

  const auto caller = std::find_if(inner, frames.end(), [&](const model::Frame& frame) {
    return !is_in_system_library(snapshot, frame) && is_application_frame(snapshot, frame);
  });
  const auto own = innermost_named(snapshot, {caller, frames.end()});
  if (own == frames.end() || own->function.empty()) return location;
  if (!inner->function.empty()) location.library_function = location.function;
  location.function = application_name(snapshot, *own);
  return location;
}

Place place_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  using enum model::WaitKind;
  Place place{.state = state_of(snapshot, thread), .location = location_of(snapshot, thread)};
  if (place.state != Place::State::in_wait) return place;
  const model::Wait& wait = *thread.wait;
  place.wait_kind = model::is_lock(wait.kind) ? lock : wait.kind;
  place.timed = wait.timed && (wait.kind == condition || wait.kind == model::WaitKind::sleep);
  const bool is_futex =
      place.wait_kind == lock || wait.kind == join || wait.kind == future || wait.kind == condition;
  if (!is_futex && !place.timed) place.system_call = wait.system_call;
  return place;
}

Awaited awaited_of(const model::Thread& waiter) {
  using enum Awaited::Kind;
  const model::Wait& wait = *waiter.wait;
  if (wait.task)
    return {wait.owner_id == 0 && !wait.pool.empty() ? queued_task : running_task, *wait.task, wait.pool};
  if (!wait.pool.empty()) return {room_in_pool, "", wait.pool};
  if (wait.kind == model::WaitKind::future) return {future};
  if (wait.kind == model::WaitKind::join) return {thread_end};
  if (wait.kind == model::WaitKind::child)
    return {waiter.kernel_state == model::KernelState::uninterruptible ? vfork_child : child_end};
  if (wait.kind == model::WaitKind::file_lock) return {file_lock, model::resource_text(wait.resource)};
  if (model::is_lock(wait.kind) || !wait.resource)
    return {lock, wait.lock_name.empty() ? model::hex_text(wait.lock_address) : wait.lock_name};
  const bool is_standard = wait.descriptor.value_or(-1) >= 0 && wait.descriptor < 3;
  return {wait.writing ? room_to_write : data, model::resource_text(wait.resource), "",
          is_standard ? wait.descriptor : std::nullopt};
}

std::vector<std::string> callers_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  const Location location = location_of(snapshot, thread);
  std::set<std::string> named{location.function, location.library_function};
  std::vector<std::string> callers;
  // What lies between a library's function and the program's call of it is the library's own affair.
  bool is_outside = location.library_function.empty();
  for (const model::Frame& frame : thread.frames) {
    if (frame.function.empty()) continue;
    std::string name = application_name(snapshot, frame);
    is_outside = is_outside || name == location.function;
    if (is_python(frame)) {
      if (name == location.function) named.insert(frame.function);
      if (is_outside && is_own_python(snapshot, frame) && named.insert(frame.function).second)
        callers.push_back(frame.function);
      continue;
    }
    // The name of a template that a lambda was inlined into is no function's.
    if (is_outside && name == model::short_function_name(frame.function) && named.insert(name).second)
      callers.push_back(std::move(name));
  }
  return callers;
}

bool waits_for_cpu(const model::Thread& thread) {
  if (thread.state != model::ThreadState::runnable) return false;
  const double runnable = thread.cpu_seconds + thread.runqueue_wait_seconds;
  return thread.runqueue_share.value_or(runnable > 0 ? thread.runqueue_wait_seconds / runnable : 0) > 0.75;
}

}  // namespace threadvitals::classify
