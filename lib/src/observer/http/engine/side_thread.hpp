#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace threadvitals::http {

/// Runs jobs in turn, on a thread that exists only while there are some.
class SideThread {
 public:
  SideThread(std::string name, std::size_t capacity) : name_(std::move(name)), capacity_(capacity) {}
  /// Drops the waiting jobs, and waits for the running one.
  ~SideThread();

  /// False if too many wait. If no thread can be started, the caller runs the job: a host that has run out
  /// of threads is one whose dump is wanted. A job must not throw. Any thread may call this.
  bool try_run(std::function<void()> job);

 private:
  void run_jobs();

  const std::string name_;
  const std::size_t capacity_;
  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  bool running_ = false;
  std::thread thread_;
};

}  // namespace threadvitals::http
