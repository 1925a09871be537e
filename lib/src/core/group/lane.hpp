#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include "core/group/group_lock.hpp"
#include "core/group/mailbox.hpp"
#include "ledger/worker_slot.hpp"

namespace threadvitals::pool {

class LaneThreads;

/// The state of one lane, which handles one batch at a time, and outlives a thread that dies. The group's
/// lock guards what changes. The lane's own thread reads `slot`, `box` and `run` without it, since no other
/// thread writes them.
struct alignas(64) Lane {
  LaneThreads* owner = nullptr;
  std::size_t number = 0;
  std::string thread_name;

  /// Set until the thread has been joined.
  std::optional<pthread_t> thread;
  /// Set while the lane has no live thread: when the last one died.
  std::optional<std::chrono::steady_clock::time_point> down_since;
  ledger::WorkerSlot slot;

  /// The current batch.
  Mailbox* box = nullptr;
  MessageRange run;
  std::uint64_t first_number = ledger::none;
  /// Its messages up to this number have been offered before.
  std::uint64_t offered_through = 0;
  /// True from the start of `on_failure` until its answer has been acted on.
  std::atomic<bool> deciding{false};

  // The rest belongs to the `KeyScheduler`.

  /// The ready keys that only this lane may take.
  IntrusiveList<Mailbox> ready;
  std::size_t pins = 0;
  GroupLock::Sleeper sleeper;
  /// True while the lane sleeps in the list of those that can be woken for a shared key.
  bool idle = false;
  /// True from when it is woken out of that list until it looks for a key.
  bool waking = false;
  Lane* next = nullptr;
  Lane* previous = nullptr;
};

}  // namespace threadvitals::pool
