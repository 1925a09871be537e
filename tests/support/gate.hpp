#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

namespace threadvitals::test {

/// Holds threads until it is opened, and lets a test wait for them to arrive.
class Gate {
 public:
  void pass() {
    std::unique_lock lock(mutex_);
    ++arrived_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return open_; });
  }
  /// A task that passes it.
  auto task() {
    return [this] { pass(); };
  }

  void await(std::size_t arrivals) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return arrived_ >= arrivals; });
  }
  void open() {
    const std::lock_guard lock(mutex_);
    open_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t arrived_ = 0;
  bool open_ = false;
};

}  // namespace threadvitals::test
