// /proc's `hidepid` option hides other users' processes. Each function returns text for an error message,
// with no full stop at its end, or an empty string.
#pragma once

#include <sys/types.h>

#include <string>

namespace threadvitals::proc {

/// That /proc is mounted with `hidepid`, and what to do about it.
std::string hiding_of_processes();

/// For a process whose files in /proc cannot be opened: that it exists all the same, and `hidepid` hides it.
std::string why_hidden(pid_t pid);

}  // namespace threadvitals::proc
