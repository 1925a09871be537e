#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "ledger/clock.hpp"
#include "ledger/event.hpp"
#include "ledger/reading.hpp"

namespace threadvitals::ledger {

/// Reads a ledger as bytes that its writer may change, corrupt or stop in the middle of at any time:
/// it copies, checks the copy, and does a bounded amount of work.
///
/// One thread at a time may use it.
class Reader {
 public:
  /// Fills the words from that offset in the ledger, with zeroes if it cannot.
  using Fetch = std::function<void(std::size_t offset, std::span<Word> words)>;

  static Fetch fetch_from(std::span<const std::byte> memory);

  /// Throws std::runtime_error if this is no ledger, or one of another version.
  /// `clock_offset_ns` is how far the writer's CLOCK_MONOTONIC is ahead of this process's, as it may be in
  /// another time namespace.
  explicit Reader(Fetch fetch, std::int64_t clock_offset_ns = 0);

  const Clock& clock() const { return clock_; }
  Header header() const;

  /// In order of creation. Ages are as of `fixed_now` on the ledger's clock if it is given, else as of now.
  std::vector<PoolReading> pools(std::optional<std::uint64_t> fixed_now = {}) const;

  /// Each returns the events since its last call, less those that the ring no longer holds.
  std::vector<ExhaustionEvent> new_exhaustions();
  std::vector<DeathEvent> new_deaths();

 private:
  Word word_at(std::size_t offset) const;
  std::vector<WorkerRecord> slots_from(std::uint64_t link, std::vector<bool>& seen) const;
  std::vector<KeyReading> keys_from(std::uint64_t link, std::uint64_t now) const;
  std::vector<KindReading> kinds_from(std::uint64_t link, std::size_t& records_left) const;
  template <class Event, class Ring>
  std::vector<Event> new_events(std::size_t ring, std::uint64_t& cursor) const;

  Fetch fetch_;
  Clock clock_;
  /// Added to the time here to get the writer's. A time namespace does not shift the time-stamp counter.
  std::int64_t offset_ticks_ = 0;
  std::uint64_t exhaustions_read_ = 0;
  std::uint64_t deaths_read_ = 0;
  /// A probe takes a refused task out of these counters again, and Prometheus takes any fall for a restart.
  /// So they are never shown lower than before.
  struct Shown {
    std::uint64_t submitted = 0;
    std::uint64_t dropped = 0;
  };
  mutable std::map<std::uint64_t, Shown> shown_of_probes_;
};

}  // namespace threadvitals::ledger
