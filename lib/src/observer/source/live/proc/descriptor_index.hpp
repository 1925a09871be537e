#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace threadvitals::proc {

/// Who has which file open, as of one pass over the descriptors of some processes.
class DescriptorIndex {
 public:
  struct Holder {
    pid_t pid = 0;
    int descriptor = 0;

    /// "/proc/PID/fd/N".
    std::string link() const;
  };

  /// Reads the processes in this order, and gives up after 200 ms of CPU time or 100,000 descriptors.
  explicit DescriptorIndex(std::span<const pid_t> processes);

  /// `target` is what the descriptors' links read: a path, "pipe:[81]" or "socket:[82]".
  std::span<const Holder> holders_of(const std::string& target) const;

  /// Those that it was refused.
  const std::vector<pid_t>& unread() const { return unread_; }
  bool gave_up() const { return gave_up_; }

 private:
  std::unordered_map<std::string, std::vector<Holder>> holders_;
  std::vector<pid_t> unread_;
  bool gave_up_ = false;
};

}  // namespace threadvitals::proc
