// Other processes, as /proc shows them to any user.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "observer/base/errand.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::agent {

struct Target {
  /// Which part of the selection has chosen it.
  enum class Origin { given, pid_file, name, library, descent, host };

  pid_t pid = 0;
  /// Tells it from a later process with the same id.
  std::uint64_t start_ticks = 0;
  /// What to call it.
  std::string name;
  Origin origin = Origin::given;
  /// When it was found; 0 unless that was by a search.
  pid_t parent = 0;
};

/// Nothing if there is no such process. A zombie has one.
std::optional<proc::Stat> stat_of(pid_t pid);

/// A process lives on while any of its threads does, even if the first has exited.
inline bool has_ended(const proc::Stat& stat) {
  return (stat.state == 'Z' || stat.state == 'X') && stat.threads <= 1;
}

/// A master and its workers often start within one tick, and ids wrap around, so descent counts before them.
/// `origin_of` gives a process's start and its parent.
template <class Process, class OriginOf>
void sort_oldest_first(std::vector<Process>& processes, OriginOf origin_of) {
  std::map<pid_t, std::tuple<std::uint64_t, pid_t>> origins;
  for (const Process& process : processes) origins[process.pid] = origin_of(process);
  std::ranges::sort(processes, {}, [&](const Process& process) {
    std::size_t depth = 0;
    for (pid_t pid = process.pid; origins.contains(pid) && depth <= origins.size();
         pid = std::get<1>(origins.at(pid)))
      ++depth;
    return std::tuple(std::get<0>(origins.at(process.pid)), depth, process.pid);
  });
}

/// Its path; empty if this user may not know.
std::string executable_of(pid_t pid);

/// The name that `ps` shows, uncut. If the program has only renamed its main thread, its executable's file
/// name.
std::string program_name(pid_t pid, const proc::Stat& stat);

/// Whether `name` is its executable's file name or path, the name it was started by, or the kernel's.
bool goes_by(pid_t pid, const proc::Stat& stat, const std::string& name);

/// While an observer reads lines, a child shares its memory, and would pass for a second copy of it.
bool supervises_helper(const proc::Stat& stat);

bool links_threadvitals(pid_t pid);

/// What `read` returns, or an empty value if it blocks. A process's arguments are in its memory, which hangs
/// with a page fault on a lost mount. `read` must own all that it uses.
template <class Read>
auto unless_blocked(Read read) {
  using Result = decltype(read());
  base::Errand<Result> errand(std::move(read), std::chrono::seconds(1));
  return errand.wait() ? errand.take() : Result();
}

/// The process with that id, or with a thread of that id. Throws std::runtime_error if there is none.
Target target_of(pid_t pid);

}  // namespace threadvitals::agent
