// All that watching has shown of one thread.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "observer/base/clock.hpp"
#include "observer/classify/wait_site.hpp"
#include "observer/history/states.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/process_status.hpp"
#include "observer/waits/wakeups.hpp"

namespace threadvitals::watch {

/// A wait that is shorter than this is ordinary contention.
inline constexpr std::chrono::milliseconds lasting_wait{500};

/// A thread's name, state and counters, for the totals of its group.
struct ThreadUsage {
  int namespace_id = 0;
  source::ThreadInfo info;
  /// When `info` was read, and the counts just before.
  base::Clock::time_point info_time;
  source::RunCounts counts_at_info;
  std::string pool;
  /// How often it has been read, up to 2. A thread often takes its name just after it starts.
  unsigned readings = 0;
  source::RunCounts counts;
  base::Clock::time_point first_seen;
  /// Since when `counts` have stayed the same.
  base::Clock::time_point last_ran;
  /// As of the last two sweeps, the earlier first.
  std::array<source::RunCounts, 2> at_sweeps;
  /// What has been added to its group.
  source::RunCounts booked;
  /// Null until it is first booked.
  model::ThreadGroup* group = nullptr;
  bool name_or_pool_changed = false;
};

/// What a thread waits in, and since when, as of the last scan that looked at it.
struct WaitState {
  /// What tells one wait from another: the call's number, where it was made, and its futex or descriptor.
  using Place = std::array<std::uint64_t, 4>;

  /// What the stack has shown. It holds for as long as the thread comes back to the same place.
  struct StackFacts {
    Place place{};
    model::WaitKind kind = model::WaitKind::other;
    /// It is known to wait for new work or for its turn to, or is a Monitor's own at rest.
    bool idle = false;
    /// Were it to last, it could be part of a finding.
    bool may_matter = false;
    bool for_process = false;
    /// As in `model::Wait`.
    std::uint64_t progress_address = 0;
    std::vector<int> reader_pids;
  };

  /// As in `ThreadUsage`, at the time `polled`.
  int namespace_id = 0;
  source::RunCounts counts;
  base::Clock::time_point last_ran;
  base::Clock::time_point polled;

  bool running = false;
  /// Nothing if it was running, or could not be read.
  std::optional<source::SystemCall> call;
  /// By the call and the memory alone. The owner is as the process sees it, and 0 if it waits for no thread.
  model::WaitKind kind = model::WaitKind::other;
  int owner = 0;
  std::uint64_t lock_address = 0;
  /// Where it was last seen to wait, and since when it has been seen only there, with the same owner.
  Place place{};
  base::Clock::time_point in_place_since;
  /// Since when it is known to have got no further or, if it is running, not to have slept.
  base::Clock::time_point stuck_since;
  std::optional<StackFacts> last_facts;
  /// The lock's count of changes of hands, that of its readers' progress, or if it is running, of its sleeps.
  std::optional<std::uint64_t> progress;
  bool progress_stood_still = false;
  /// When the lock last changed hands, a reader read or the process was frozen, while the thread slept on.
  std::optional<base::Clock::time_point> passed_over;
  /// Of a write: from when its readers have been watched for long enough to say that they stand still.
  base::Clock::time_point readers_known_from;

  /// Set while it waits for a lock of its own or is deadlocked, when it matters why it wakes.
  struct Wakeups {
    std::optional<waits::SignalTrace> trace;
    /// It is stopped or frozen.
    bool paused = false;
    /// The scans in a row that have caught it out of its wait.
    int misses = 0;
    bool any_unexplained = false;
    /// Read after it was seen asleep. The scan's own are older, and may lack the run that took it there.
    source::RunCounts counts;
  };
  std::optional<Wakeups> wakeups;
  /// It waits for a lock of its own that a thread has been seen to get through.
  bool at_gate = false;

  const StackFacts* facts() const {
    return call && last_facts && last_facts->place == place ? &*last_facts : nullptr;
  }
  /// For how long it is known not to have run.
  base::Clock::duration quiet() const { return polled - last_ran; }
  bool are_readers_unknown() const { return !progress || polled < readers_known_from; }
  bool is_at_lock() const { return call && model::is_lock(kind); }
  bool waits_for_itself() const { return owner != 0 && owner == namespace_id; }
  /// A main thread that has exited stays listed, with no stack.
  bool lacks_stack() const { return call && call->stack_pointer == 0; }
};

/// Why a thread may be part of a finding. A change in any of this calls for another examination.
struct Suspicion {
  std::uint64_t run_count = 0;
  int owner = 0;
  /// How many of the times that matter to a finding its wait has outlasted.
  int age = 0;
  /// By the locks' owners alone, it is in a cycle or behind one, or waits for a thread that has gone.
  bool in_cycle = false;

  bool operator==(const Suspicion&) const = default;
};

/// Where a lock counts its changes of hands, and what that said.
struct LockProgress {
  std::uint64_t address = 0;
  std::optional<std::uint64_t> count;
};

/// A thread as of its last stack in the history.
struct LastSample {
  /// Empty for a thread that is left out: one of an observer's own, or a main thread that has exited.
  history::Entry entry;
  std::uint64_t run_count = 0;
  /// Of a running thread: how often it had slept.
  std::optional<std::uint64_t> sleeps;
  /// `WaitState::owner` at that time.
  int owner = 0;
  base::Clock::time_point time;
  /// It has run of late, so it is looked at between sweeps too.
  bool active = false;
  /// Its wait was read beside every other thread's stack, which may tell the holder of a lock.
  bool searched = false;
};

/// The sites at which a thread has been seen, so that its system call alone tells which one it is at.
class KnownSites {
 public:
  /// Null if it is at none of them.
  std::shared_ptr<const classify::WaitSite> find(const WaitState& wait) const;
  /// Whether its stack is worth taking, though its wait has not lasted.
  bool wants_stack(const WaitState& wait, base::Clock::time_point now) const;
  /// Call it for each such stack. There are only so many for a thread.
  void note_try() { ++tries_; }
  void add(const WaitState& wait, classify::WaitSite site, base::Clock::time_point now);

 private:
  struct Entry {
    WaitState::Place place{};
    std::shared_ptr<const classify::WaitSite> site;
    base::Clock::time_point time;
    std::uint64_t run_count = 0;
  };

  const Entry* entry_for(const WaitState& wait) const;

  std::vector<Entry> entries_;
  unsigned tries_ = 0;
};

struct ThreadRecord {
  /// As the observer sees it.
  int id = 0;
  /// Guarded by the table's mutex, since scrapes write it too.
  ThreadUsage usage;
  /// Only scans write it, with the table's mutex held. So they may read it without.
  WaitState wait;

  /// The rest belong to the scanner and the sampler. Each suspicion is as of the last scan, and of the last
  /// examination.
  std::optional<Suspicion> suspicion;
  std::optional<Suspicion> examined;
  /// Of the lock that it waited for when an examination last caught it asleep.
  std::optional<LockProgress> examined_lock;
  bool in_finding = false;
  bool deadlocked = false;
  std::optional<LastSample> sample;
  KnownSites sites;
  /// It is an observer's own thread that runs a callback, and shares a lock with the host's threads.
  bool in_hosts_locks = false;
};

}  // namespace threadvitals::watch
