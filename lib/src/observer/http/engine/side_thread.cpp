#include "observer/http/engine/side_thread.hpp"

#include <system_error>
#include <utility>

#include "observer/base/own_thread.hpp"

namespace threadvitals::http {

SideThread::~SideThread() {
  {
    const std::lock_guard lock(mutex_);
    jobs_.clear();
  }
  if (thread_.joinable()) thread_.join();
}

bool SideThread::try_run(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  if (jobs_.size() >= capacity_) return false;
  if (!running_) {
    if (thread_.joinable()) thread_.join();
    try {
      thread_ = base::start_own_thread(name_, [this] { run_jobs(); });
    } catch (const std::system_error&) {
      lock.unlock();
      job();
      return true;
    }
    running_ = true;
  }
  jobs_.push_back(std::move(job));
  return true;
}

void SideThread::run_jobs() {
  std::unique_lock lock(mutex_);
  while (!jobs_.empty()) {
    {
      const auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
    }
    lock.lock();
  }
  running_ = false;
}

}  // namespace threadvitals::http
