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

/// The recent samples of one service. A sample holds only the threads that have changed.
///
/// Each of its processes writes its own threads, and what they write at about the same time is one sample.
/// Any thread may call any member. A sample is constant once it has been added, so a reader holds a mutex
/// only to copy pointers.
class Store {
 public:
  /// `process` is the first writer, and has the name and the pid. With a `length` of 0 there is only the
  /// pools' last minute.
  Store(model::Snapshot process, std::chrono::milliseconds length);

  bool takes_samples() const { return length_.count() > 0; }

  // For the writers.

  /// Lets another process write, until it leaves.
  void join(int pid);
  /// Makes a restarted service's new target the first writer. Returns false, and does nothing, if it is alone
  /// and has another owner: it then needs a store of its own.
  bool succeed(int pid, std::optional<std::uint32_t> owner, base::Clock::time_point now);
  /// The process has gone, so its last sample holds no longer.
  void leave(int pid, base::Clock::time_point now);

  /// Holds up the other writers for as long as it lasts.
  struct LockedStates {
    std::unique_lock<std::mutex> lock;
    States& states;

    States* operator->() const { return &states; }
  };
  LockedStates states() { return {std::unique_lock(write_mutex_), states_}; }

  /// What is known of a process besides its threads.
  struct Facts {
    std::string host;
    std::optional<std::uint32_t> owner;
    /// Why threads lack their waits or stacks, as a phrase.
    std::string problem;
    /// 0 for the first writer.
    int pid = 0;
  };
  /// Takes every thread of that process that lives, in order of id.
  void add(std::vector<Entry> threads, Facts facts, base::Clock::time_point now);
  /// The same for a process in which nothing has changed. A quiet service's samples take no memory.
  void repeat(int pid, base::Clock::time_point now);
  /// Lets the last sample stand for this second too, since another would cost too much.
  void skip(base::Clock::time_point now);
  /// Call it once a second, with the pools of the whole service.
  void add_pools(std::span<const model::Pool> pools, model::Time now, std::size_t most_bytes);
  /// Drops the samples that are too old, and then as many of the oldest as do not fit. The limit is for each
  /// writer.
  void trim(std::size_t most_bytes, base::Clock::time_point now);
  /// Once all have left, keeps only the last samples, in the least share of memory.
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
  /// Whether it has samples of more than one user's processes, and so no owner.
  bool has_mixed_owners() const;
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
    /// When a writer last came by.
    base::Clock::time_point latest;
    /// When samples were last dropped for lack of memory.
    std::optional<base::Clock::time_point> cut_short;
    std::optional<base::Clock::time_point> closed;
    /// By pid.
    std::map<int, std::string> problems;
    bool mixed_owners = false;
  };
  struct Writer {
    std::vector<Entry> threads;
    /// When they were last sampled, not counting the time in which the observer was away.
    base::Clock::time_point time;
  };

  Shared copy() const;
  static Timeline timeline_of(const Shared& shared, const Now& now);
  void reopen();
  void note_visit(base::Clock::time_point now);
  void forget_all(base::Clock::time_point now);
  void note_owner(std::optional<std::uint32_t> owner, base::Clock::time_point now);
  void append(std::vector<Entry> changes, base::Clock::time_point now);
  void push(Sample sample);
  Sample pop();
  void charge_waits(Writer& writer, base::Clock::time_point now);
  void count_new_waits(const std::vector<Entry>& before, const std::vector<Entry>& threads);
  Cost& cost_of_holder(const std::vector<Entry>& threads, const State& waiter);
  void drop_oldest();
  void trim_to(std::size_t most_bytes, base::Clock::time_point now);
  std::size_t bytes_held() const;

  const std::chrono::milliseconds length_;
  PoolHistories pools_;
  mutable std::atomic<int> readers_{0};

  /// Guards what follows, and is taken before `mutex_`.
  mutable std::mutex write_mutex_;
  States states_;
  /// By pid.
  std::map<int, Writer> writers_;
  /// Those of the last writer to leave, which end when another comes.
  std::vector<Entry> last_threads_;
  bool was_ever_joined_ = false;
  std::size_t current_threads_ = 0;
  /// Where the last sample ends, if the writers have since been away for long.
  std::optional<base::Clock::time_point> gap_start_;
  std::size_t sample_bytes_ = 0;
  std::size_t holder_bytes_ = 0;
  std::size_t most_bytes_ = memory_share(1);
  unsigned trims_ = 0;

  /// Guards what follows. A writer may read it without.
  mutable std::mutex mutex_;
  Shared shared_;
  /// By the holder's stack; null if that is unknown.
  std::map<std::shared_ptr<const StoredStack>, Cost> costs_;
  base::Clock::time_point costs_since_;
};

}  // namespace threadvitals::history
