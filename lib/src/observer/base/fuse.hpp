// Once a FUSE server has taken a request, not even SIGKILL ends the wait for its answer. A process with a
// thread in such a wait cannot exit. Other mounts that hang, such as NFS, let it die.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

namespace threadvitals::base {

/// Its `f_type` in statfs.
inline constexpr std::int64_t fuse_magic = 0x65735546;

/// Whether the device is that of a FUSE mount which the process sees.
bool is_fuse_device(pid_t pid, std::uint64_t device);

struct FileStart {
  std::array<char, 256> bytes{};
  timespec modified{};
};

/// Has a child process read the start of a regular file on a FUSE mount. Nothing if that fails, or the file
/// is elsewhere. If the mount hangs, this blocks too, but the caller's process can still exit.
std::optional<FileStart> read_start_on_fuse(const std::string& path);

}  // namespace threadvitals::base
