#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"
#include "observer/source/process_source.hpp"
#include "observer/watch/group_namer.hpp"
#include "observer/watch/thread_groups.hpp"

namespace threadvitals::watch {

/// What polling has shown of a process's threads over time: the totals by group, and who has not run since
/// when.
///
/// It has at most two descriptors open, and none between calls. Any thread may call any member.
class ThreadTable {
 public:
  /// One thread as of the last look at it.
  struct Sample {
    int id = 0;
    int namespace_id = 0;
    source::RunCounts schedstat;
    /// For how long `schedstat` is known to have stayed the same.
    base::Clock::duration quiet{};
  };

  /// What a scan has learnt of a thread that is not idle.
  struct Activity {
    int id = 0;
    /// Nothing if it is running.
    std::optional<model::WaitKind> kind;
    /// Since when it has got no further or, if it is running, has not slept.
    base::Clock::time_point since;
    /// It waits for a lock of its own that it has been seen to get through.
    bool at_gate = false;
    /// When what it waits for last made progress without it.
    std::optional<base::Clock::time_point> passed_over;
  };

  ThreadTable(source::SourceOpener open, GroupNamer namer)
      : open_(std::move(open)), namer_(std::move(namer)) {}

  /// Reads one small file for each thread. Returns every thread that lives, in order of id, or nothing if
  /// they cannot be listed.
  std::optional<std::vector<Sample>> poll(const source::ProcessSource& source,
                                          std::span<const model::Pool> pools, base::Clock::time_point now);

  /// The same for only these threads.
  std::vector<Sample> poll_only(const source::ProcessSource& source, std::span<const int> ids,
                                base::Clock::time_point now);

  /// Also reads the name and state of each thread, unless it has slept since they were last read.
  std::vector<model::ThreadGroup> groups(std::span<const model::Pool> pools, base::Clock::time_point now);

  /// Replaces the earlier ones. They are in order of id.
  void set_activities(std::vector<Activity> activities);

  /// Adds what watching has shown to a thread of a snapshot that was begun at `now`.
  void annotate(model::Thread& thread, base::Clock::time_point now) const;

 private:
  struct Record {
    int namespace_id = 0;
    source::ThreadInfo stat;
    /// When `stat` was read, and the counts just before.
    base::Clock::time_point stat_time;
    source::RunCounts at_stat;
    std::string pool;
    /// Passes that have seen it. A thread often takes its name just after it starts.
    unsigned passes = 0;
    source::RunCounts latest;
    /// As of the last poll but one, and as already added to its group.
    source::RunCounts earlier;
    source::RunCounts last_poll;
    source::RunCounts booked;
    base::Clock::time_point moved;
    /// Null until it is first booked; `regroup` once its name or pool has changed.
    model::ThreadGroup* group = nullptr;
    bool regroup = false;
  };

  bool pass(const source::ProcessSource& source, std::span<const model::Pool> pools,
            base::Clock::time_point now, bool with_states);
  bool update(int id, Record& record, const source::ProcessSource& source, base::Clock::time_point now,
              bool with_state);
  void book(Record& record, base::Clock::time_point now);
  void retire(Record& record, base::Clock::time_point now);

  const source::SourceOpener open_;
  const GroupNamer namer_;
  mutable std::mutex mutex_;
  std::map<int, Record> records_;
  std::vector<Activity> activities_;
  ThreadGroups groups_;
};

/// Whether a thread has not been on a CPU between a snapshot and a reading of its `schedstat`.
bool has_not_run(const model::Thread& thread, const source::RunCounts& schedstat);

}  // namespace threadvitals::watch
