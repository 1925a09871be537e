#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "observer/watch/group_namer.hpp"
#include "observer/watch/thread_groups.hpp"

namespace threadvitals::watch {

/// What /proc has shown of a process's threads over time: the totals by group, and who has not run since
/// when.
///
/// It has at most two descriptors open, and none between calls. Any thread may call any member.
class ThreadTable {
 public:
  /// One thread as of the last look at it.
  struct Sample {
    int id = 0;
    int namespace_id = 0;
    proc::Schedstat schedstat;
    /// For how long `schedstat` is known to have stayed the same.
    base::Clock::duration quiet{};
  };

  ThreadTable(pid_t pid, GroupNamer namer) : pid_(pid), namer_(std::move(namer)) {}

  /// Reads one small file for each thread. Returns every thread that lives, in order of id.
  std::vector<Sample> poll(std::span<const model::Pool> pools, base::Clock::time_point now);

  /// The same for only these threads.
  std::vector<Sample> poll_only(std::span<const int> ids, base::Clock::time_point now);

  /// Also reads the name and state of each thread, unless it has slept since they were last read.
  std::vector<model::ThreadGroup> groups(std::span<const model::Pool> pools, base::Clock::time_point now);

  /// Fills in each thread's `quiet_seconds` and `runqueue_share`.
  void annotate(model::Snapshot& snapshot, base::Clock::time_point now) const;

 private:
  struct Record {
    int namespace_id = 0;
    proc::Stat stat;
    /// When `stat` was read, and the counts just before.
    base::Clock::time_point stat_time;
    proc::Schedstat at_stat;
    std::string pool;
    /// Passes that have seen it. A thread often takes its name just after it starts.
    unsigned passes = 0;
    proc::Schedstat latest;
    /// As of the last poll but one, and as already added to its group.
    proc::Schedstat earlier;
    proc::Schedstat last_poll;
    proc::Schedstat booked;
    base::Clock::time_point moved;
    /// Null until it is first booked; `regroup` once its name or pool has changed.
    model::ThreadGroup* group = nullptr;
    bool regroup = false;
  };

  void pass(std::span<const model::Pool> pools, base::Clock::time_point now, bool with_states);
  bool update(int id, Record& record, const proc::TaskFolder& tasks, base::Clock::time_point now,
              bool with_state);
  void book(Record& record, base::Clock::time_point now);
  void retire(Record& record, base::Clock::time_point now);

  const pid_t pid_;
  const GroupNamer namer_;
  mutable std::mutex mutex_;
  std::map<int, Record> records_;
  ThreadGroups groups_;
};

/// Whether a thread has not been on a CPU between a snapshot and a reading of its `schedstat`.
bool has_not_run(const model::Thread& thread, const proc::Schedstat& schedstat);

}  // namespace threadvitals::watch
