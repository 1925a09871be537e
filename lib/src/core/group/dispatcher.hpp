#pragma once

#include <chrono>
#include <cstddef>

#include "core/group/admission.hpp"
#include "core/group/group_state.hpp"
#include "core/group/handler_call.hpp"
#include "core/group/progress.hpp"

namespace threadvitals::pool {

/// Gives batches to lanes, and decides what becomes of a key after its batch: it goes on, is retried, is
/// split or halts. The caller of every member holds the group's lock.
class Dispatcher {
 public:
  Dispatcher(GroupState& state, Admission& admission, Progress& progress)
      : state_(state), admission_(admission), progress_(progress) {}

  /// Waits until the lane has a batch. Returns false if the group has finished instead.
  bool take_batch(Lane& lane);
  void finish_batch(Lane& lane, BatchOutcome outcome) noexcept;
  /// Queues the batch again that the lane's thread died in.
  void requeue_batch(Lane& lane) noexcept;

  /// Returns false if the key is not halted.
  bool resume(const HashedKey& key) noexcept;

 private:
  Mailbox& release_batch(Lane& lane) noexcept;
  void recover(Mailbox& box, std::size_t count, BatchOutcome outcome) noexcept;
  void retry_after(Mailbox& box, std::chrono::duration<double> delay) noexcept;

  GroupState& state_;
  Admission& admission_;
  Progress& progress_;
};

}  // namespace threadvitals::pool
