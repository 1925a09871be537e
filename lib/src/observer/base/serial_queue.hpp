#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace threadvitals::base {

/// Runs jobs in order, one at a time, on a thread of its own. Any thread may call any member.
class SerialQueue {
 public:
  /// Has a body run on another thread, of the given name, or throws.
  using Starter = std::function<void(const std::string&, std::function<void()>)>;

  struct Options {
    std::string thread_name;
    std::size_t capacity = 0;
    /// Keeps its thread when idle, so that it also works when no more threads can be made.
    bool resident = false;
    /// How long the destructor waits for the jobs before it leaves the running one behind and drops
    /// the rest. With a limit, a job must own all that it uses.
    std::optional<std::chrono::milliseconds> patience;
    /// If set, it takes the place of `start_own_thread`.
    Starter starter;
  };

  /// Urgent jobs go before ordinary ones, and have a `capacity` of their own.
  enum class Priority { ordinary, urgent };

  explicit SerialQueue(Options options);
  SerialQueue(const SerialQueue&) = delete;
  SerialQueue& operator=(const SerialQueue&) = delete;
  ~SerialQueue();

  /// Never waits for a job. False if the queue is full. What a job throws is ignored.
  bool post(std::function<void()> job, Priority priority = Priority::ordinary);

  /// Tries again to start a thread for jobs that have found none.
  void retry();

  /// Runs the queued jobs on the calling thread, if no thread could be started for them.
  void help();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace threadvitals::base
