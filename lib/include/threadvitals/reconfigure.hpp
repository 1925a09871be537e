// Changes the sizes and limits of thread pools while they run.
//
//   tv::reconfigure("threadname=orders&corethreads=32&threads=32&queues=500");
//
// `MonitorOptions::pools_file` does the same from a file, with no code.
#pragma once

#include <string_view>

#include <threadvitals/detail/export.h>

namespace threadvitals {

/// Takes one live `ThreadPool` a line, as `PoolOptions::parse` reads it. `threadname` picks the pool, and
/// `corethreads`, `threads`, `queues`, `alive`, `stuck_after` and `exhausted_after` change it. What a line
/// leaves out stays as it is. Each change is logged with its old and new values.
///
/// Applies every line, or throws std::invalid_argument that names a line and applies none. Any thread may
/// call it, a pool's own tasks too.
THREADVITALS_EXPORT void reconfigure(std::string_view text);

}  // namespace threadvitals
