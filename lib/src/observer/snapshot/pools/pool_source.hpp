#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>

#include "observer/base/clock.hpp"
#include "observer/model/pool.hpp"
#include "observer/snapshot/pools/pool_reader.hpp"

namespace threadvitals::snapshot {

/// A process's pools, read from its ledger without its help and without its locks.
///
/// Any thread may call any member. All go on working when the process is stopped or has died.
class PoolSource {
 public:
  using Reading = PoolReader::Reading;
  using Events = model::PoolEvents;

  /// This process's ledger: `threadvitals::detail::ledger_memory()`. Only later events are reported.
  static std::unique_ptr<PoolSource> of_memory(std::span<const std::byte> ledger);

  /// Another process's. Returns nothing if it has no ledger (yet); one appears with its first pool.
  /// Throws std::runtime_error, naming the cause, if it has one that cannot be read or is too new.
  /// Events that its rings still hold are reported, with their own times.
  static std::unique_ptr<PoolSource> of_process(pid_t pid);

  virtual ~PoolSource() = default;

  /// The pools as of now, with what the samples so far have shown. It makes no event, and changes nothing
  /// that a later reading or sample shows, except that counters never fall from one reading to the next.
  virtual Reading read() = 0;

  /// The same, for the watch loop alone, once a second. It also measures saturation, and notices backlogs
  /// and vanished workers, which become events.
  virtual Reading sample(base::Clock::time_point now) = 0;

  /// Returns each event once.
  virtual Events take_events() = 0;

  /// Sleeps until there may be events to take, `interrupt` is called, or the time is up.
  virtual void wait_for_events(std::chrono::milliseconds limit) = 0;

  /// Ends the current wait, and every later one at once.
  virtual void interrupt() = 0;

  /// The futex that each event changes, for sleeping on several ledgers at once. Null if it is not mapped.
  virtual const std::uint32_t* event_futex() const = 0;

  /// Whether the process has called exit.
  virtual bool exited_cleanly() const = 0;
};

}  // namespace threadvitals::snapshot
