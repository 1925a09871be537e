#include "observer/render/observation.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "observer/classify/role.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::render {

Observation observation_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  model::Activity activity{.state = thread.state,
                           .kernel_state = thread.kernel_state,
                           .idle = thread.idle == true,
                           .pool = thread.pool,
                           .task = thread.task};
  if (thread.wait) {
    activity.wait_kind = thread.wait->kind;
    activity.system_call = thread.wait->system_call;
    activity.resource = model::resource_text(thread.wait->resource);
    activity.lock_name = thread.wait->lock_name;
    activity.owner_id = thread.wait->owner_id;
  }
  return {snapshot, std::move(activity), thread.frames, thread.stack_complete};
}

Observation observation_of(const model::History& history, std::size_t activity) {
  const model::Stack& stack = history.stacks.at(history.activities.at(activity).stack);
  return {history.process, history.activities[activity], stack.frames, stack.complete};
}

std::string missing_frames_text(const Observation& seen) {
  if (!seen.frames.empty()) return seen.complete ? "" : "[incomplete]";
  const bool running = seen.activity.state == model::ThreadState::runnable &&
                       seen.activity.kernel_state == model::KernelState::running;
  return running ? "[running]" : "[no stack]";
}

std::vector<GroupTime> times_by_group(const model::History& history) {
  std::map<std::pair<std::string, std::size_t>, double> sums;
  for (const model::ThreadHistory& thread : history.threads) {
    for (const model::Span& span : thread.spans) {
      if (span.end <= span.start) continue;
      const model::Activity& activity = history.activities.at(span.activity);
      sums[{classify::group_of({.name = thread.name, .pool = activity.pool, .group = activity.group}),
            span.activity}] += std::chrono::duration<double>(span.end - span.start).count();
    }
  }
  std::vector<GroupTime> times;
  times.reserve(sums.size());
  for (const auto& [key, seconds] : sums) times.push_back({key.first, key.second, seconds});
  return times;
}

std::int64_t samples_in(double seconds, const model::History& history) {
  // The bounds are for a stored file, which may hold any interval.
  return std::llround(std::clamp(seconds / std::max(history.interval_seconds, 1e-3), 1.0, 1e15));
}

}  // namespace threadvitals::render
