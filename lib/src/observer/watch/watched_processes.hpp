#pragma once

#include <sys/types.h>

#include <mutex>
#include <set>

namespace threadvitals::watch {

/// The processes that one observer watches, and so may follow a wait into. Any thread may call any member.
class WatchedProcesses {
 public:
  void add(pid_t pid) {
    const std::lock_guard lock(mutex_);
    pids_.insert(pid);
  }

  void remove(pid_t pid) {
    const std::lock_guard lock(mutex_);
    pids_.erase(pids_.find(pid));
  }

  bool contains(pid_t pid) const {
    const std::lock_guard lock(mutex_);
    return pids_.contains(pid);
  }

  std::size_t count() const {
    const std::lock_guard lock(mutex_);
    return pids_.size();
  }

 private:
  mutable std::mutex mutex_;
  std::multiset<pid_t> pids_;
};

}  // namespace threadvitals::watch
