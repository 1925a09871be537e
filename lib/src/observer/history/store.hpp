#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "observer/history/pool_histories.hpp"
#include "observer/history/reading.hpp"
#include "observer/history/timeline.hpp"
#include "observer/model/dump.hpp"

namespace threadvitals::history {

/// The memory that one process's history may take, while so many are watched.
std::size_t memory_share(std::size_t processes);

/// The recent samples of one process. A sample holds only the threads that have changed.
///
/// One thread at a time writes, and any thread may read. A sample is constant once it has been added, so a
/// reader holds the mutex only to copy pointers.
class Store {
 public:
  /// `process` has the name and the pid. With a `length` of 0 there is only the pools' last minute.
  Store(model::Snapshot process, std::chrono::milliseconds length);

  bool takes_samples() const { return length_.count() > 0; }

  // For the writer.

  States& states() { return states_; }
  /// What is known of the process besides its threads.
  struct Facts {
    std::string host;
    std::optional<std::uint32_t> owner;
    /// Why threads lack their waits or stacks, as a phrase.
    std::string problem;
  };
  /// Takes every thread that lives, in order of id.
  void add(std::vector<Entry> threads, Facts facts, base::Clock::time_point now);
  /// Lets the last sample stand for this second too, since another would cost too much.
  void skip(base::Clock::time_point now);
  /// Call it once a second.
  void add_pools(std::span<const model::Pool> pools, model::Time now, std::size_t most_bytes);
  /// Drops the samples that are too old, and then as many of the oldest as do not fit.
  void trim(std::size_t most_bytes, base::Clock::time_point now);
  /// The process has gone, so its last sample holds no longer.
  void end_at(base::Clock::time_point now);
  /// Keeps only the last samples, in the least share of memory.
  void shrink() noexcept;
  std::size_t bytes() const;

  // For readers.

  model::History read(const Query& query, const Now& now = {}) const;
  /// Since the first sample that was ever taken, or of only the last while.
  model::Contention contention(const Now& now = {}) const;
  model::Contention recent_contention(std::chrono::seconds length, const Now& now = {}) const;
  /// The last minute of that pool; or, with no name, of the first few.
  std::vector<model::PoolHistory> last_minute_of(const std::string& pool) const { return pools_.of(pool); }
  std::vector<std::string> pool_names() const { return pools_.names(); }
  /// The user who may see the samples.
  std::optional<std::uint32_t> owner() const;
  /// Adds to a dump's summary where many more of its threads are than usual.
  void add_unusual(model::Dump& dump, const Now& now = {}) const;

 private:
  struct Cost {
    std::uint64_t contentions = 0;
    double delay_seconds = 0;
  };
  /// All that readers need, so that they can copy it at one moment.
  struct Shared {
    model::Snapshot process;
    /// The threads as they were before the first of `samples`.
    std::map<int, Entry> before;
    std::deque<std::shared_ptr<const Sample>> samples;
    /// When the writer last came by.
    base::Clock::time_point latest;
    /// When samples were last dropped for lack of memory.
    std::optional<base::Clock::time_point> cut_short;
    std::optional<base::Clock::time_point> closed;
    std::string problem;
  };

  Shared copy() const;
  static Timeline timeline_of(const Shared& shared, const Now& now);
  void note_visit(base::Clock::time_point now);
  void forget_all(base::Clock::time_point now);
  void charge_holders(const std::vector<Entry>& threads, double seconds);
  Cost& cost_of_holder(const std::vector<Entry>& threads, const State& waiter);
  void drop_oldest();

  const std::chrono::milliseconds length_;
  PoolHistories pools_;
  mutable std::atomic<int> readers_{0};

  // Only the writer uses these.
  States states_;
  std::vector<Entry> current_;
  /// Where the last sample ends, if the writer has since been away for long.
  std::optional<base::Clock::time_point> gap_start_;
  std::size_t sample_bytes_ = 0;
  std::size_t holder_bytes_ = 0;
  std::size_t most_bytes_ = memory_share(1);
  unsigned trims_ = 0;

  /// Guards what follows. The writer may read it without.
  mutable std::mutex mutex_;
  Shared shared_;
  /// By the holder's stack; null if that is unknown.
  std::map<std::shared_ptr<const StoredStack>, Cost> costs_;
  base::Clock::time_point costs_since_;
};

}  // namespace threadvitals::history
