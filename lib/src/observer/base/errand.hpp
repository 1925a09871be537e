// Reading a target's files or memory can block for ever, on a mount that hangs. Nothing can interrupt that,
// so the caller leaves the thread behind.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "observer/base/clock.hpp"
#include "observer/base/own_thread.hpp"

namespace threadvitals::base {

/// Tells a thread that is blocked from one that is slow, by its CPU clock. Not thread-safe.
class ThreadProgress {
 public:
  ThreadProgress(pthread_t thread, Clock::duration patience) : patience_(patience) {
    if (clockid_t clock{}; ::pthread_getcpuclockid(thread, &clock) == 0) clock_ = clock;
  }

  /// Whether the calls so far show that it has not run for `patience`.
  bool is_blocked() {
    timespec used{};
    if (!clock_ || ::clock_gettime(*clock_, &used) != 0) return false;
    const Clock::time_point now = Clock::now();
    // One gap between calls is never enough: the whole process may have been stopped for it.
    const Clock::duration gap = std::min(now - std::exchange(asked_, now), patience_ - patience_ / 16);
    still_for_ = used.tv_sec == used_.tv_sec && used.tv_nsec == used_.tv_nsec ? still_for_ + gap : gap.zero();
    used_ = used;
    return still_for_ >= patience_;
  }

 private:
  std::optional<clockid_t> clock_;
  Clock::duration patience_;
  timespec used_{};
  Clock::time_point asked_ = Clock::now();
  Clock::duration still_for_{};
};

/// Work on a thread of its own, or on the caller's if none can be started. It may outlive this, so it must
/// own all that it uses. For one thread.
template <class Result>
class Errand {
 public:
  Errand(std::function<Result()> work, Clock::duration patience) {
    const auto body = [outcome = outcome_, work = std::move(work)] {
      try {
        outcome->result.emplace(work());
      } catch (const std::exception&) {
        outcome->failure = std::current_exception();
      }
      const std::lock_guard lock(outcome->mutex);
      outcome->done = true;
      outcome->ended.notify_one();
    };
    try {
      thread_ = start_own_thread("tv-read", body);
      progress_.emplace(thread_.native_handle(), patience);
    } catch (const std::system_error&) {
      body();
    }
  }
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand() {
    if (thread_.joinable()) thread_.detach();
  }

  /// Waits for as long as the work goes on. False if it has been blocked for `patience`; it may yet end.
  bool wait() {
    std::unique_lock lock(outcome_->mutex);
    while (!outcome_->done) {
      if (progress_->is_blocked()) return false;
      outcome_->ended.wait_for(lock, std::chrono::milliseconds(50));
    }
    lock.unlock();
    if (thread_.joinable()) thread_.join();
    return true;
  }

  /// Once, after `wait` was true. Throws what the work threw.
  Result take() {
    if (outcome_->failure) std::rethrow_exception(outcome_->failure);
    return std::move(outcome_->result).value();
  }

 private:
  struct Outcome {
    std::optional<Result> result;
    std::exception_ptr failure;
    std::mutex mutex;
    std::condition_variable ended;
    bool done = false;
  };

  const std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
  std::thread thread_;
  std::optional<ThreadProgress> progress_;
};

}  // namespace threadvitals::base
