// Once a FUSE server has taken a request, not even SIGKILL ends the wait for its answer. A process with a
// thread in such a wait cannot exit. Other mounts that hang, such as NFS, let it die.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace threadvitals::base {

/// Whether the device is that of a FUSE mount which the process sees.
bool is_fuse_device(pid_t pid, std::uint64_t device);

/// Returns once a child process has opened and closed the file, or failed to. If the mount hangs, this blocks
/// too, but the caller's process can still exit.
void wait_until_mount_answers(const std::string& path);

}  // namespace threadvitals::base
