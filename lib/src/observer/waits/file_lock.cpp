// flock, and the POSIX and open-file-description locks of fcntl.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "observer/waits/process_wait.hpp"

namespace threadvitals::waits {

std::optional<source::Processes> read_file_lock(const ProcessWait& waiting) {
  if (waiting.wait.kind != model::WaitKind::file_lock || !waiting.search_widely) return std::nullopt;
  const auto& arguments = waiting.call.arguments;
  const auto descriptor = static_cast<int>(arguments[0]);
  if (waiting.call.number == SYS_flock) {
    return waiting.kernel.file_lock_holders(descriptor,
                                            {.is_flock = true, .exclusive = (arguments[1] & LOCK_EX) != 0});
  }

  const auto request = waiting.scene.source.read_value<struct flock>(arguments[2]);
  if (!request) return std::nullopt;
  source::FileLock wanted{.exclusive = request->l_type == F_WRLCK,
                          .per_process = static_cast<int>(arguments[1]) == F_SETLKW};
  const bool range_is_known = request->l_whence == SEEK_SET && request->l_start >= 0 && request->l_len >= 0;
  if (range_is_known) wanted.first = request->l_start;
  if (range_is_known && request->l_len > 0) wanted.last = wanted.first + request->l_len - 1;
  source::Processes holders = waiting.kernel.file_lock_holders(descriptor, wanted);
  holders.complete = holders.complete && range_is_known;
  return holders;
}

}  // namespace threadvitals::waits
