#include "observer/source/live/proc/file_locks.hpp"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "observer/base/fields.hpp"

namespace threadvitals::proc {

std::uint64_t parse_device(std::string_view text, int radix) {
  const auto next = [&] { return base::to_number<unsigned>(base::take_until(text, ':'), radix).value_or(0); };
  const unsigned major_number = next();
  return makedev(major_number, next());
}

// A line reads "1: POSIX  ADVISORY  WRITE 812 fe:00:1234 0 EOF". A waiter's has "->" before its kind.
std::vector<HeldFileLock> parse_file_locks(std::string_view text) {
  std::vector<HeldFileLock> locks;
  while (!text.empty()) {
    std::string_view line = base::take_until(text, '\n');
    if (line.starts_with("lock:")) base::take_word(line);
    std::array<std::string_view, 8> fields;
    for (std::string_view& field : fields) field = base::take_word(line);
    const auto [number, kind, advisory, access, pid, file, first, last] = fields;
    if (kind != "FLOCK" && kind != "POSIX" && kind != "OFDLCK") continue;
    locks.push_back({.lock = {.is_flock = kind == "FLOCK",
                              .exclusive = access == "WRITE",
                              .per_process = kind == "POSIX",
                              .first = base::to_number<std::uint64_t>(first).value_or(0),
                              .last = base::to_number<std::uint64_t>(last).value_or(UINT64_MAX)},
                     .taken_by = std::max(base::to_number<pid_t>(pid).value_or(0), 0),
                     .device = parse_device(file, 16),
                     .inode = base::to_number<std::uint64_t>(file.substr(file.rfind(':') + 1)).value_or(0)});
  }
  return locks;
}

bool stands_in_the_way(const source::FileLock& held, const source::FileLock& wanted) {
  return held.is_flock == wanted.is_flock && (held.exclusive || wanted.exclusive) &&
         held.first <= wanted.last && wanted.first <= held.last;
}

}  // namespace threadvitals::proc
