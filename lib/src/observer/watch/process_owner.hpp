#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>

namespace threadvitals::watch {

/// Finds the user who may see a watched process's code and addresses, apart from the observer's own.
///
/// A process has an owner if its real, effective and saved user ids agree and it is dumpable. So one that
/// is set-user-id, or has asked to keep its memory private, has none. Nor has one that was given
/// capabilities, or the observer's own process.
class ProcessOwner {
 public:
  explicit ProcessOwner(pid_t pid);

  /// The owner now, which an exec can change. Once the process has gone, it is the last one that was read.
  /// Call it after reading what is to be shown. Any thread may call this.
  std::optional<uid_t> read() const;

  /// The same, but it reads nothing if the process's CPU time is given, and is
  /// as at the last such call.
  std::optional<uid_t> read_if_changed(std::optional<std::chrono::nanoseconds> cpu_time) const;

 private:
  const pid_t pid_;
  /// Tells the process from a later one with its id. Unset if it is never to have an owner.
  std::optional<std::uint64_t> start_ticks_;

  mutable std::mutex mutex_;
  mutable std::optional<uid_t> last_;
  mutable std::optional<std::chrono::nanoseconds> cpu_time_;
};

}  // namespace threadvitals::watch
