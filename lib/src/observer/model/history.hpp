// What the threads of a process did over a stretch of time, by samples taken about once a second.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::model {

/// One second of a pool's life.
struct PoolSample {
  Time time;
  std::uint64_t active = 0;
  std::uint64_t queued = 0;
  /// Since the previous sample.
  std::uint64_t completions = 0;
  std::uint64_t rejections = 0;
  /// As in `Pool`.
  bool is_saturated = false;
};

struct PoolHistory {
  std::string pool;
  /// Oldest first.
  std::vector<PoolSample> samples;
  /// As in `Pool`, at the last sample.
  PoolOrigin origin = PoolOrigin::declared;
  bool is_queue_unknown = false;
};

struct Stack {
  /// Innermost first. Empty if none could be taken without disturbing the thread.
  std::vector<Frame> frames;
  bool complete = false;
};

/// Something that a thread was seen doing. All the spans in which any thread did just this share one.
struct Activity {
  /// An index into `History::stacks`.
  std::size_t stack = 0;
  ThreadState state = ThreadState::runnable;
  KernelState kernel_state = KernelState::running;
  /// Nothing if it was running, or if its wait could not be read.
  std::optional<WaitKind> wait_kind;
  /// These are as in `Wait`.
  std::string system_call;
  std::string resource;
  std::string lock_name;
  int owner_id = 0;
  /// It only waited for new work.
  bool idle = false;
  /// These are as in `Thread`.
  std::string pool;
  std::optional<std::string> task;
  std::string group;
};

/// From the first sample that showed an activity, to the first that showed another.
struct Span {
  Time start;
  Time end;
  /// An index into `History::activities`.
  std::size_t activity = 0;
};

struct ThreadHistory {
  int id = 0;
  /// Its latest.
  std::string name;
  /// Oldest first. They do not overlap, and there is a gap wherever the thread was not sampled.
  std::vector<Span> spans;
};

/// A stretch of time in which something held threads up.
struct Episode {
  Time start;
  Time end;
  /// "8 threads (worker) waited for g_sessions under handle, held by main (4100), which was ...", without
  /// the times.
  std::string summary;
  /// How bad it was: the time for which threads were held up, summed over them.
  double thread_seconds = 0;
  std::vector<int> thread_ids;
  /// The thread that they waited for; 0 if there is none, or it is unknown.
  int holder_id = 0;
  /// Empty if it concerns no single pool.
  std::string pool;
};

struct History {
  /// The process's name, pid, host, modules and owner, and `notes` on what is missing here. It has no
  /// threads and no pools.
  Snapshot process;
  /// The part of the range that was asked for which has samples. Spans are cut to it.
  Time since;
  Time until;
  /// The mean time between samples.
  double interval_seconds = 1;
  std::vector<Stack> stacks;
  std::vector<Activity> activities;
  /// In order of id.
  std::vector<ThreadHistory> threads;
  std::vector<PoolHistory> pools;
  /// Worst first.
  std::vector<Episode> episodes;
};

/// The waiting that one stack has caused by holding locks.
struct HolderCost {
  /// Has no frames if the holder, or its stack, is unknown.
  Stack stack;
  /// How many waits were seen, and for how long in all.
  std::uint64_t contentions = 0;
  double delay_seconds = 0;
};

/// Waits for locks since a process was first watched. The totals never fall.
struct Contention {
  /// As in `History`.
  Snapshot process;
  Time since;
  Time until;
  std::vector<HolderCost> holders;
};

}  // namespace threadvitals::model
