// Lets a task carry its context and its kind. A task with neither is left as it is.
#pragma once

#include <string_view>

#include <threadvitals/task.hpp>

#include "core/reporting/thread_context.hpp"

namespace threadvitals::pool {

/// A task that has been refused or handed back keeps the context and kind that it has, unless it is given
/// new ones. If this throws std::bad_alloc, the task is as it was.
void annotate(Task& task, std::string_view kind, detail::ContextRef context);

/// With the calling thread's context.
inline void annotate(Task& task, std::string_view kind = {}) {
  if (thread_context.current != nullptr || !kind.empty()) [[unlikely]]
    annotate(task, kind, detail::ContextRef::current());
}

}  // namespace threadvitals::pool
