// Handles messages in order for each key, many keys at once, and merges those that wait into batches.
//
//   tv::ExecutorGroup<Row> group({.name = "replay", .lanes = 4}, [&](tv::Batch<Row> batch) {
//     connections[batch.lane].apply(batch.key, batch.messages);  // one transaction
//   });
//   while (auto row = source.next()) {
//     group.execute(row->table, std::move(*row));
//     source.acknowledge(group.completed_through());
//   }
//
// Delivery is at least once unless the handler is atomic, and nothing is atomic across keys. A single
// producer that is blocked on one full key holds up all the others.
#pragma once

#include <threadvitals/detail/needs_cpp20.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <threadvitals/detail/typed_client.hpp>
#include <threadvitals/drain.hpp>
#include <threadvitals/group_options.hpp>
#include <threadvitals/thread_pool.hpp>

namespace threadvitals {

/// Any thread may call any member, the group's own handler too, except for `flush`.
///
/// A message may be move-only. It is moved under the group's lock, so moving it, and destroying what is
/// left, must not block or use the group. In a forked child an inherited group is shut down and empty.
template <class Message>
class ExecutorGroup {
 public:
  using Timeout = std::chrono::duration<double>;

  /// Starts the lanes. Both functions run on them, several at a time. Without `on_failure`, or if that
  /// throws too, an exception from the handler halts the key.
  ///
  /// Throws std::invalid_argument that names the field, or std::system_error if a thread cannot start.
  ExecutorGroup(GroupOptions options, std::function<void(Batch<Message>)> handler,
                std::function<Recovery(const Failure<Message>&)> on_failure = nullptr)
      : group_(std::move(options),
               std::make_unique<detail::TypedClient<Message>>(std::move(handler), std::move(on_failure))) {}

  /// Shuts down and joins the lanes. What halted keys still hold is destroyed, and the log says so.
  /// On one of the lanes it cannot wait: the group then drains in the background.
  ~ExecutorGroup() = default;

  /// Waits for room, and returns the message's number: 1, 2, 3 and so on, across all keys.
  ///
  /// Throws `Rejected` after shutdown, and where the group's own handler would have to wait. Here and in
  /// the other forms, a message that is not accepted is left as it was.
  std::uint64_t execute(std::string_view key, Message&& message, std::size_t weight = 1) {
    return group_.execute(key, std::addressof(message), weight);
  }
  std::uint64_t execute(std::string_view key, const Message& message, std::size_t weight = 1) {
    return execute(key, Message(message), weight);
  }

  /// Return nothing if there is no room, or after shutdown. The rejection is counted and reported.
  std::optional<std::uint64_t> try_execute(std::string_view key, Message&& message, std::size_t weight = 1) {
    return try_execute_for(key, std::move(message), {}, weight);
  }
  std::optional<std::uint64_t> try_execute(std::string_view key, const Message& message,
                                           std::size_t weight = 1) {
    return try_execute_for(key, Message(message), {}, weight);
  }
  std::optional<std::uint64_t> try_execute_for(std::string_view key, Message&& message, Timeout timeout,
                                               std::size_t weight = 1) {
    const std::uint64_t number = group_.try_execute(key, std::addressof(message), weight, timeout);
    return number == 0 ? std::nullopt : std::optional(number);
  }
  std::optional<std::uint64_t> try_execute_for(std::string_view key, const Message& message, Timeout timeout,
                                               std::size_t weight = 1) {
    return try_execute_for(key, Message(message), timeout, weight);
  }

  /// Gives the key that lane, and keeps keys that are not pinned off it while another lane has no pin.
  /// Throws std::invalid_argument if there is no such lane.
  void pin(std::string_view key, std::size_t lane) { group_.pin(key, lane); }

  /// Waits for the messages that were accepted before the call: all, or one key's. False if some are left,
  /// because their key is halted, `shutdown_now` was called, or the time is up.
  /// Throws std::logic_error on one of the lanes, which would wait for itself.
  bool flush() { return group_.flush(std::nullopt, std::nullopt); }
  bool flush(std::string_view key) { return group_.flush(key, std::nullopt); }
  bool flush_for(Timeout timeout) { return group_.flush(std::nullopt, timeout); }
  bool flush_for(std::string_view key, Timeout timeout) { return group_.flush(key, timeout); }

  /// Every message up to this number has been handled or skipped. It never falls, and never passes a
  /// message that is halted or was handed back.
  std::uint64_t completed_through() const { return group_.completed_through(); }

  /// In no order.
  std::vector<std::string> halted_keys() const { return group_.halted_keys(); }
  /// Goes on with the batch that failed. False if the key is not halted, or the lanes have stopped.
  bool resume(std::string_view key) { return group_.resume(key); }

  /// Refuses new messages, those of waiting producers too. The lanes drain all but halted keys.
  void shutdown() { group_.shutdown(); }

  /// Also starts no further batch, and returns what is left of each key, in order.
  ///
  /// It first waits up to `patience` for running handlers, so that a batch that fails is in its place.
  /// One that fails later than that is returned by the next call.
  std::map<std::string, std::vector<Message>> shutdown_now(Timeout patience = std::chrono::seconds(5)) {
    std::map<std::string, std::vector<Message>> left;
    group_.shutdown_now(&left, patience);
    return left;
  }

  /// True once the group has been shut down and its lanes' threads have ended.
  bool await_termination(Timeout timeout) { return group_.await_termination(timeout); }

  /// Counts messages, in `active` too: those that are in a handler. `threads` are lanes.
  PoolStats stats() const { return group_.stats(); }

 private:
  detail::UntypedGroup group_;
};

}  // namespace threadvitals
