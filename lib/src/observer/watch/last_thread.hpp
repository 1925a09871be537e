#pragma once

namespace threadvitals::watch {

/// A program whose `main` calls pthread_exit ends when its last thread does. A `Monitor`'s own threads would
/// keep it alive for ever, and since they block signals, not even SIGTERM would end it.
///
/// If only those threads are left, this has `exit(0)` called, as the C library would have done without them.
/// Call it now and then. Throws std::system_error if it cannot start the thread that does so.
void exit_if_only_own_threads_are_left();

}  // namespace threadvitals::watch
