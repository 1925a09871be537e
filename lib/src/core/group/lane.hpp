#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include "core/group/group_lock.hpp"
#include "core/group/mailbox.hpp"
#include "ledger/seat.hpp"

namespace threadvitals::pool {

class Group;

/// A place where one batch at a time is handled. It outlives its threads. The group's lock guards what
/// changes, but the lane's own thread reads `seat`, `box` and `run` without it, since nobody else writes
/// them.
struct alignas(64) Lane {
  Group* group = nullptr;
  std::size_t number = 0;
  std::string thread_name;

  /// Until it has been joined.
  std::optional<pthread_t> thread;
  /// Since when no thread has served it.
  std::optional<std::chrono::steady_clock::time_point> down_since;
  ledger::Seat seat;

  /// The batch in hand.
  Mailbox* box = nullptr;
  Run run;
  std::uint64_t first_number = ledger::none;
  /// Its messages up to this number have been offered before.
  std::uint64_t offered_through = 0;
  /// From the start of `on_failure` until its answer has been acted on.
  std::atomic<bool> deciding{false};

  // The rota's.

  /// The ready keys that only this lane may take.
  Chain<Mailbox> ready;
  std::size_t pins = 0;
  GroupLock::Sleeper sleeper;
  /// Asleep, among the lanes that can be woken for a shared key.
  bool on_call = false;
  /// Woken from there, and yet to look.
  bool called = false;
  Lane* next = nullptr;
  Lane* previous = nullptr;
};

}  // namespace threadvitals::pool
