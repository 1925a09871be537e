#pragma once

namespace threadvitals::live {

/// Whether the calling thread can try a system call that the observer can do without. A seccomp policy may
/// answer one by killing the caller, as systemd's SystemCallFilter= does by default.
///
/// Under a policy, an observer that lives in its host's process tries nothing. Any other finds out in a
/// child.
bool may_try_system_call(long number, bool in_host);

/// Whether the program has added a filter since it was loaded. Such a one may do anything, and cannot be
/// asked beforehand. One that a container or a service manager set has at least let this program be started.
bool has_sandboxed_itself();

}  // namespace threadvitals::live
