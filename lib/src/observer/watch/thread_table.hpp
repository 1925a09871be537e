#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "observer/watch/group_namer.hpp"
#include "observer/watch/inferred_pools.hpp"
#include "observer/watch/thread_groups.hpp"
#include "observer/watch/wait_tracker.hpp"

namespace threadvitals::watch {

/// The one record of each thread of a watched process. It reads nothing of them while the process's CPU clock
/// stands still. It has at most two descriptors open, and none between calls.
class ThreadTable {
 public:
  using Records = std::vector<std::shared_ptr<ThreadRecord>>;

  ThreadTable(source::SourceOpener open, GroupNamer namer)
      : open_(std::move(open)), namer_(std::move(namer)) {}

  // Any thread may call these three. They do not wait for a read of the process's memory, which can hang.

  /// Also reads the name and state of each thread, unless it has slept since they were last read.
  std::vector<model::ThreadGroup> groups(std::span<const model::Pool> pools, base::Clock::time_point now);
  /// Adds what watching has shown to a thread of a snapshot that was begun at `now`. A reader that has not
  /// been watched yet is taken to make progress, unless the dump `will_linger` to see that for itself.
  void annotate(model::Thread& thread, base::Clock::time_point now, bool will_linger = false) const;
  std::vector<model::EndedThread> ended_threads(base::Clock::time_point now) const;

  // The rest are for the scanner and the sampler, which take turns.

  /// Reads one small file for each thread, and the waits of those that have run. False if they cannot be
  /// listed. It reads the process's CPU time unless the caller just has.
  bool sweep(std::span<const model::Pool> pools, base::Clock::time_point now,
             std::optional<std::chrono::nanoseconds> cpu_time = {});
  /// The same for only these.
  void poll(const Records& threads, base::Clock::time_point now);
  /// Takes what a classified snapshot, begun at `now`, shows of its threads.
  void learn(const model::Snapshot& snapshot, base::Clock::time_point now);

  /// Nothing if no thread has run, and no site has been learnt, since the last call.
  std::optional<InferredPools::Look> look_for_pools(pid_t pid);

  /// Those of the last sweep, in order of id.
  const Records& threads() const { return swept_; }
  /// Null if it is not one of them.
  ThreadRecord* find(int id) const;

 private:
  bool read_all(const source::ProcessSource& source, std::span<const model::Pool> pools,
                base::Clock::time_point now, bool with_states,
                std::optional<std::chrono::nanoseconds> cpu_time = {});
  bool read_one(std::shared_ptr<ThreadRecord>& record, const source::ProcessSource& source,
                base::Clock::time_point now, bool with_state, bool is_quiet);
  void track_waits(const Records& threads, const WaitTracker::Scan& scan);
  void book(ThreadUsage& usage, base::Clock::time_point now);
  void note_end(const ThreadRecord& thread, base::Clock::time_point now);
  void retire(ThreadUsage& usage, base::Clock::time_point now);

  const source::SourceOpener open_;
  const GroupNamer namer_;
  Records swept_;
  std::set<std::uint64_t> gates_;
  base::Clock::time_point last_sweep_;
  bool has_news_for_pools_ = false;

  /// Guards the rest.
  mutable std::mutex mutex_;
  std::map<int, std::shared_ptr<ThreadRecord>> records_;
  ThreadGroups groups_;
  /// The last few, and when each was seen to have gone.
  std::vector<std::pair<model::EndedThread, base::Clock::time_point>> ended_;
  /// The process's CPU time, and since when it has stood there.
  std::optional<std::chrono::nanoseconds> cpu_time_;
  base::Clock::time_point cpu_time_since_;
  /// Every thread was read well after that, so there is nothing new to read.
  bool is_quiet_ = false;
};

}  // namespace threadvitals::watch
