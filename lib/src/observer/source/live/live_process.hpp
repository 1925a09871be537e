#pragma once

#include <sys/types.h>

#include <optional>

#include "observer/source/process_source.hpp"

namespace threadvitals::live {

/// Opens sources for a process that is running, through /proc. `pid` is this process's own id, or 0, for the
/// process itself. Its running threads are then interrupted, where they must be, by `signal`: if that is
/// unset, an unused real-time signal is chosen, and 0 disables the signal. Another process's are interrupted
/// by ptrace.
source::SourceOpener opener(pid_t pid, std::optional<int> signal = {});

/// Why the waits of a process's threads cannot be read, as a phrase; empty if they can. It costs a few reads.
std::string why_unreadable(pid_t pid);

}  // namespace threadvitals::live
