// Other processes, as /proc shows them to any user.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "observer/source/live/proc/task.hpp"

namespace threadvitals::agent {

struct Target {
  /// Which part of the selection has chosen it.
  enum class Origin { given, pid_file, name, library, descent };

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

/// The name that `ps` shows, uncut. If the program has only renamed its main thread, its executable's file
/// name.
std::string program_name(pid_t pid, const proc::Stat& stat);

/// Whether `name` is its executable's file name or path, the name it was started by, or the kernel's.
bool goes_by(pid_t pid, const proc::Stat& stat, const std::string& name);

bool links_threadvitals(pid_t pid);

/// The process with that id, or with a thread of that id. Throws std::runtime_error if there is none.
Target target_of(pid_t pid);

}  // namespace threadvitals::agent
