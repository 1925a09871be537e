#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "observer/base/errand.hpp"

namespace threadvitals::watch {

/// How long a capture may go without running before it counts as blocked. It waits two seconds at most for a
/// thread to stop, and thirty for the helper process that reads lines.
inline std::chrono::seconds capture_patience(bool lines) { return std::chrono::seconds(lines ? 35 : 4); }

/// Why a process whose capture is blocked has no dump and is not checked, as a phrase.
inline constexpr const char* capture_is_blocked =
    "reading its files or memory does not return, as on a mount that hangs";

/// The lock that the captures of one process take. Nobody waits behind a capture that is blocked, so such a
/// process costs one thread.
class CaptureTurn {
 public:
  /// Throws std::runtime_error if the holder is blocked.
  void lock(bool lines) {
    std::unique_lock lock(mutex_);
    while (holder_) {
      if (holder_->is_blocked()) throw std::runtime_error(capture_is_blocked);
      released_.wait_for(lock, std::chrono::milliseconds(50));
    }
    holder_.emplace(::pthread_self(), capture_patience(lines));
  }

  bool try_lock() {
    const std::lock_guard lock(mutex_);
    if (holder_) return false;
    holder_.emplace(::pthread_self(), capture_patience(false));
    return true;
  }

  void unlock() {
    const std::lock_guard lock(mutex_);
    holder_.reset();
    released_.notify_one();
  }

  bool is_blocked() {
    const std::lock_guard lock(mutex_);
    return holder_ && holder_->is_blocked();
  }

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::optional<base::ThreadProgress> holder_;
};

}  // namespace threadvitals::watch
