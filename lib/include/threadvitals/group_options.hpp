// How an ExecutorGroup shares its lanes, and what it does about a handler that throws.
//
//   tv::GroupOptions options{.name = "replay", .lanes = 4, .queue_capacity = 4096, .max_batch = 512};
//
//   auto on_failure = [](const tv::Failure<Row>& failure) {
//     return failure.attempt < 5 ? tv::Recovery::retry(100ms * failure.attempt) : tv::Recovery::split();
//   };
#pragma once

#include <threadvitals/detail/needs_cpp20.hpp>

#include <chrono>
#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <string_view>

#include <threadvitals/pool_options.hpp>

namespace threadvitals {

enum class Assignment {
  balanced,  ///< Any free lane takes the key whose turn it is.
  sticky     ///< Keys go to lanes round-robin, and stay.
};

struct GroupOptions {
  /// The `pool` label, of 1 to 200 bytes. Lane 0's thread is `<name>-1`.
  std::string name = "group";
  /// From 1 to 4096.
  std::size_t lanes = detail::usable_cpus();
  /// The messages that may wait for each key, or `unbounded`. Memory is taken only as a queue fills.
  std::size_t queue_capacity = 1024;
  std::size_t max_batch = 256;
  Assignment assignment = Assignment::balanced;
  /// The weight that the whole group may hold, waiting or in a handler. A message weighs 1 unless
  /// `execute` is told otherwise.
  std::size_t total_capacity = unbounded;
  /// The time in one call of the handler past which it is stuck.
  std::chrono::nanoseconds stuck_after = std::chrono::seconds(60);
  /// The group counts as exhausted when every lane is busy and a message has waited this long, or when a
  /// producer has waited for room this long or a second, whichever is less. 0 turns both off.
  std::chrono::nanoseconds exhausted_after = std::chrono::seconds(10);
  /// Of each lane; 0 is the system's.
  std::size_t stack_size = 0;
  /// How often the supervisor looks for a lane that vanished, and frees what idle keys left behind.
  std::chrono::nanoseconds check_interval = std::chrono::seconds(1);
};

/// Messages of one key, in order. The views hold until the handler returns.
template <class Message>
struct Batch {
  std::string_view key;
  /// From 0. No two calls overlap on one lane, so a lane can own a connection.
  std::size_t lane = 0;
  std::span<const Message> messages;
};

template <class Message>
struct Failure {
  Batch<Message> batch;
  std::exception_ptr error;
  /// The times in a row that this batch has thrown, from 1. It starts again after a split or `resume`.
  std::size_t attempt = 1;
};

/// The answer to a failure.
struct Recovery {
  enum class Action { retry, split, skip, halt };

  /// Offers the same batch again after the delay, during which the key holds no lane.
  static Recovery retry(std::chrono::duration<double> after = {}) { return {Action::retry, after}; }
  /// Offers the batch in two halves, to close in on a bad message. A batch of one halts its key.
  static Recovery split() { return {Action::split}; }
  /// Gives the whole batch up. Its messages count as completed and as failed.
  static Recovery skip() { return {Action::skip}; }
  /// Stops the key, which keeps its messages, until `resume`.
  static Recovery halt() { return {Action::halt}; }

  Action action = Action::halt;
  std::chrono::duration<double> delay{};
};

}  // namespace threadvitals
