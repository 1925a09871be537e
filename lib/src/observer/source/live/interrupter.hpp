#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/source/live/proc/task.hpp"
#include "observer/source/stack_copy.hpp"

namespace threadvitals::live {

/// The outcome for one thread. With neither a copy nor a problem, the thread was left alone or is gone.
struct Interruption {
  std::optional<source::StackCopy> copy;
  std::string problem;
};

/// Gets the registers and stacks of threads by making each pause for a moment.
class Interrupter {
 public:
  struct Order {
    pid_t process = 0;
    std::span<const pid_t> threads;
    std::span<const source::Mapping> mappings;
    /// Asked at the last moment before each thread is disturbed, perhaps on another thread.
    std::function<bool(pid_t)> still_wanted;
    std::chrono::steady_clock::time_point deadline;
  };

  /// The most threads in one order.
  static constexpr std::size_t max_threads = 128;

  virtual ~Interrupter() = default;

  /// Why a thread with this status is out of reach; empty if it is not.
  virtual std::string obstacle(const proc::Status& status) = 0;

  /// One outcome for each thread, in their order.
  virtual std::vector<Interruption> interrupt(const Order& order) = 0;
};

}  // namespace threadvitals::live
