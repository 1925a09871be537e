#pragma once

namespace threadvitals::monitor {

/// Whether `main` has called `pthread_exit`, and all the host's other threads have ended since. The C library
/// would then have called `exit`, if it were not for a Monitor's threads.
bool only_own_threads_are_left();

}  // namespace threadvitals::monitor
