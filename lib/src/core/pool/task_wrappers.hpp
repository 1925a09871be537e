// Wrappers that a pool puts round a task. The label, the future's tag and the `Runner` pass through them.
#pragma once

#include <functional>
#include <stop_token>

#include <threadvitals/task.hpp>

namespace threadvitals::pool {

/// Makes `token` trigger the stop token that the function is given, as the pool's own does.
void link_stop_token(Task& task, const std::stop_token& token);

/// Replaces the task with what `decorator` makes of it. Returns the original, which the result owns, so that
/// a caller can have it back. If this throws, the task is as it was.
Task& decorate(Task& task, const std::function<Task(Task)>& decorator);

}  // namespace threadvitals::pool
