#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/group/group_state.hpp"
#include "core/group/waiter.hpp"

namespace threadvitals::pool {

/// Tells how far a group has got with its messages, and keeps the callers that wait for it to get further: in
/// a flush, or for its end. The caller of every member holds the group's lock.
class Progress {
 public:
  explicit Progress(GroupState& state) : state_(state) {}

  /// The number of the first message that has not been handled or skipped.
  std::uint64_t first_unfinished() const noexcept;

  // These release the lock while they wait.

  bool flush(std::optional<std::string_view> key, GroupLock::Deadline deadline);
  /// Waits until at most `still_busy` lanes are in the handler.
  void await_handlers(std::size_t still_busy, GroupClock::time_point deadline);
  bool await_termination(GroupClock::time_point deadline);

  /// Call this after anything that a flush or a shutdown may be waiting for.
  void update() noexcept;
  /// Call this once the lanes' threads have ended.
  void mark_terminated() noexcept;

 private:
  /// The messages up to a number, of one key or of all.
  struct Flush {
    std::uint64_t number = 0;
    std::optional<HashedKey> key;
  };

  std::uint64_t first_in_handlers() const noexcept;
  /// Returns nothing while the flush has yet to wait.
  std::optional<bool> flush_result(const Flush& flush) const noexcept;

  GroupState& state_;
  Waiter<Flush>::List flushing_;
  Waiter<SameEvent>::List awaiting_end_;
};

}  // namespace threadvitals::pool
