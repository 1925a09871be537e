// What is wrong with a process, as pure functions of its classified snapshot. A false alarm is worse than a
// miss. The results point into the snapshot, and `wording` turns them into sentences.
#pragma once

#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "observer/diagnose/crowds.hpp"
#include "observer/diagnose/cycles.hpp"
#include "observer/model/finding.hpp"

namespace threadvitals::diagnose {

/// A lock whose owner has exited.
struct AbandonedLock {
  Threads waiters;
};

/// Every worker has long waited with no time limit, but no cycle is proven.
struct Starvation {
  const model::Pool* pool = nullptr;
  Threads workers;
};

struct Stall {
  /// Threads that wait for one thing in one place. Those with the longest chain, which tells the most, are
  /// first.
  std::vector<Threads> crowds;
};

struct StuckTasks {
  std::size_t count = 0;
  const model::RunningTask* longest = nullptr;
  /// The one that runs `longest`; null if the snapshot lacks it.
  const model::Thread* thread = nullptr;
};

struct HaltedKeys {
  const model::Pool* pool = nullptr;
  /// Null if none is among the keys that are listed.
  const model::Key* latest = nullptr;
};

struct Exhaustion {
  enum class Verdict {
    pool_gone,
    /// It has drained, and is known to have been full for under a second.
    short_burst,
    drained,
    no_stacks,
    /// At least half of the workers wait for one lock, or for one pool.
    one_wait,
    on_cpu,
    one_place,
    no_majority
  };

  Verdict verdict = Verdict::no_stacks;
  /// As of the rejection, and as of the snapshot `delay_seconds` later. `now` is null if it has gone.
  const model::Pool* then = nullptr;
  const model::Pool* now = nullptr;
  double delay_seconds = 0;
  Threads workers;
  /// Those whom the verdict is about.
  Threads most;
};

/// Clients have waited at a listener, and nobody is free to serve them.
struct WaitingClients {
  const model::Listener* listener = nullptr;
  /// The threads that seem to be at fault, which are all in one place or all run. It may be empty.
  std::vector<Node> workers;
  /// The most threads of their loop that stopped elsewhere at about the same time.
  std::vector<Node> fellows;
  /// Their inferred pool or else their group, and how many threads that has.
  std::string group;
  std::size_t group_size = 0;
  /// A thread that ended at about the time that they began to wait, and may be whom they wait for.
  const model::EndedThread* ended = nullptr;
};

struct Diagnosis {
  /// It has no words yet.
  model::Finding finding;
  std::variant<ProvenCycle, AbandonedLock, Starvation, Stall, StuckTasks, HaltedKeys, Exhaustion,
               WaitingClients>
      evidence;
};

/// All that one snapshot shows, gravest first.
std::vector<Diagnosis> diagnoses(const model::Snapshot& snapshot);

/// One for each cause that threads have waited for too long. `explained` are the threads of graver findings.
std::vector<Diagnosis> stalls(const model::Snapshot& snapshot, const std::set<int>& explained);
/// Whether it is held up by a file, a disk or a driver, rather than by a thread or process.
bool waits_for_kernel(const model::Thread& thread);
/// For how long a thread is known to have got no further.
double seconds_held_up(const model::Snapshot& top, Node node);

/// Whether the ledger alone leaves starvation possible, so that the workers deserve a look.
bool may_starve(const model::Pool& pool);
std::optional<Diagnosis> starvation(const model::Snapshot& snapshot, const model::Pool& pool);

/// Whether the pool has shown that it is sent more than it takes: it has no room, or an old backlog.
bool is_exhausted(const model::Pool& pool);
/// Why a pool is exhausted. `pool` is as of the rejection, which was `delay_seconds` before the snapshot.
Diagnosis exhaustion(const model::Snapshot& snapshot, const model::Pool& pool, double delay_seconds = 0);

std::optional<Diagnosis> waiting_clients(const model::Snapshot& snapshot, const model::Listener& listener);

}  // namespace threadvitals::diagnose
