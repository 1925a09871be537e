#include "observer/base/serial_queue.hpp"

#include <cxxabi.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "observer/base/own_thread.hpp"

namespace threadvitals::base {

struct SerialQueue::State : std::enable_shared_from_this<State> {
  Options options;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
  /// How many of the first jobs are urgent.
  std::size_t urgent = 0;
  /// The thread that is taking jobs, if any. It has no id until it has begun.
  std::optional<std::thread::id> runner;
  bool closing = false;

  /// With the mutex held. If it fails, the next post tries again.
  void start_thread() noexcept {
    try {
      const auto body = [self = shared_from_this()] { self->run(self->options.resident); };
      options.starter ? options.starter(options.thread_name, body)
                      : start_own_thread(options.thread_name, body).detach();
      runner.emplace();
    } catch (const std::exception&) {
      runner.reset();
    }
  }

  /// The next job; with none, the caller has ceased to be the runner.
  std::function<void()> next(bool stay) {
    std::unique_lock lock(mutex);
    runner = std::this_thread::get_id();
    if (stay) changed.wait(lock, [this] { return closing || !jobs.empty(); });
    if (jobs.empty()) {
      runner.reset();
      changed.notify_all();
      return {};
    }
    std::function<void()> job = std::move(jobs.front());
    jobs.pop_front();
    if (urgent > 0) --urgent;
    return job;
  }

  // The C++ ABI binds `__forced_unwind` to no object, which UBSan takes for a null reference.
  __attribute__((no_sanitize("null"))) void run(bool stay) {
    while (const std::function<void()> job = next(stay)) {
      try {
        job();
      } catch (const abi::__forced_unwind&) {
        // The host's code ended this thread.
        const std::lock_guard lock(mutex);
        start_thread();
        changed.notify_all();
        throw;
      } catch (...) {
        continue;
      }
    }
  }
};

SerialQueue::SerialQueue(Options options) : state_(std::make_shared<State>()) {
  state_->options = std::move(options);
  const std::lock_guard lock(state_->mutex);
  if (state_->options.resident) state_->start_thread();
}

SerialQueue::~SerialQueue() {
  retry();
  std::unique_lock lock(state_->mutex);
  state_->closing = true;
  state_->changed.notify_all();
  const auto done = [this] { return !state_->runner; };
  if (!state_->options.patience) {
    state_->changed.wait(lock, done);
  } else if (state_->runner != std::this_thread::get_id()) {
    state_->changed.wait_for(lock, *state_->options.patience, done);
  }
  state_->jobs.clear();
  state_->urgent = 0;
}

bool SerialQueue::post(std::function<void()> job, Priority priority) {
  const std::lock_guard lock(state_->mutex);
  auto& jobs = state_->jobs;
  const bool urgent = priority == Priority::urgent;
  const bool room = (urgent ? state_->urgent : jobs.size() - state_->urgent) < state_->options.capacity;
  if (room && urgent) {
    jobs.insert(jobs.begin() + static_cast<std::ptrdiff_t>(state_->urgent), std::move(job));
    ++state_->urgent;
  } else if (room) {
    jobs.push_back(std::move(job));
  }
  if (!state_->runner) state_->start_thread();
  state_->changed.notify_all();
  return room;
}

void SerialQueue::retry() {
  const std::lock_guard lock(state_->mutex);
  if (!state_->runner && !state_->jobs.empty()) state_->start_thread();
}

void SerialQueue::help() {
  {
    const std::lock_guard lock(state_->mutex);
    if (state_->runner || state_->jobs.empty()) return;
    state_->runner = std::this_thread::get_id();
  }
  state_->run(false);
}

}  // namespace threadvitals::base
