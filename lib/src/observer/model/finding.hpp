#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace threadvitals::model {

/// The kinds of finding and of incident.
enum class Kind {
  exhaustion,
  worker_death,
  stuck_task,
  starvation,
  deadlock,
  abandoned_lock,
  unclean_exit,
  halted_key,
  stall
};

inline constexpr std::array all_kinds{Kind::exhaustion,   Kind::worker_death, Kind::stuck_task,
                                      Kind::starvation,   Kind::deadlock,     Kind::abandoned_lock,
                                      Kind::unclean_exit, Kind::halted_key,   Kind::stall};

/// The public spelling, as in JSON, labels and URLs.
std::string_view name_of(Kind kind);
std::optional<Kind> kind_named(std::string_view name);

/// 0 for the gravest. Findings are listed, and incidents are recorded and kept, in this order.
int rank_of(Kind kind);

inline bool is_graver(Kind kind, Kind other) { return rank_of(kind) < rank_of(other); }

/// One step of a chain of waits, in words.
struct ChainLink {
  /// 0 for what is no thread: the clients, a peer, a limit.
  int thread_id = 0;
  /// Its name, with its process if that is another: "refresher (4103)".
  std::string who;
  /// Its pool and task, if it has them.
  std::string work;
  /// Where it waits, or for the last one what it does.
  std::string activity;
  /// What it waits for, and how the next is tied to that: "g_db", "held by". Empty where the chain ends.
  std::string awaited;
  std::string tie;
  /// Set if the thread is another process's.
  int pid = 0;
  /// Set if it stands for several threads.
  std::vector<int> thread_ids;
};

/// What a hang comes down to. Findings with equal known causes are one hang, also in different processes.
struct Cause {
  enum class Type {
    unknown,
    thread,
    /// A file lock, pipe or socket whose other side is not known.
    file,
    /// Locks that record no holder. Each may be held by a waiter for another, so they count as one.
    unowned_locks,
    /// Uninterruptible sleeps, and other waits for files.
    disk,
    /// Nobody is free to serve it, for a reason that may change while its clients wait.
    listener
  };

  Type type = Type::unknown;
  /// A thread's id as the observer sees it, the inode of a file or listener, and otherwise the pid.
  std::uint64_t id = 0;

  explicit operator bool() const { return type != Type::unknown; }
  bool operator==(const Cause&) const = default;
  bool operator<(const Cause& other) const { return std::tie(type, id) < std::tie(other.type, other.id); }
};

/// What makes a finding the same one from one look to the next.
struct FindingId {
  Kind kind = Kind::exhaustion;
  std::string pool;
  Cause cause;

  bool operator==(const FindingId&) const = default;
  bool operator<(const FindingId& other) const {
    return std::tie(kind, pool, cause) < std::tie(other.kind, other.pool, other.cause);
  }
};

struct Finding {
  Kind kind = Kind::exhaustion;
  std::string summary;
  /// Empty if it concerns no single pool.
  std::string pool;
  /// As the observer sees them. In a deadlock each waits for the next, and the last for the first.
  std::vector<int> thread_ids;
  /// Threads that are no part of a deadlock, but wait behind it.
  std::vector<int> waiting_thread_ids;
  /// The thread at the root of the trouble; 0 if unknown.
  int root_thread_id = 0;
  /// Of a starvation: its cycle is known, so it is proven unable to clear, as a deadlock always is.
  bool proven = false;
  /// Of a stall, the longest chain from a waiter to the root. Of an exhaustion, from the work to the cause.
  std::vector<ChainLink> chain;
  /// Set where the root thread is only one of several that could stand for the hang. Read it with `cause_of`.
  Cause shared_cause;
  /// Of an exhaustion: the listener whose clients wait. Empty for that of a declared pool.
  std::string listener;
  /// Of the snapshot that its words tell of. It is zero for the ledger alone, which is read on the spot.
  std::chrono::system_clock::time_point time;
  /// With a listener: the threads that its clients wait for, in any process.
  std::vector<int> worker_ids;
  /// For how long all of those have got no further, even if they keep waking. It is not stored.
  double workers_stuck_seconds = 0;
  /// Of an exhaustion: what most of its workers wait behind. It is not stored.
  std::set<Cause> further_causes;
  /// Its words may tell of another user's code, so an incident that has it belongs to neither user.
  bool shows_other_user = false;
};

inline Cause cause_of(const Finding& finding) {
  if (finding.shared_cause || finding.root_thread_id == 0) return finding.shared_cause;
  return {Cause::Type::thread, static_cast<std::uint64_t>(finding.root_thread_id)};
}

/// A pool has one finding of each kind, whose cause may change while it holds, or be unknown without stacks.
inline FindingId id_of(const Finding& finding) {
  return {finding.kind, finding.pool, finding.pool.empty() ? cause_of(finding) : Cause()};
}

/// Its own threads, and those that wait behind it.
std::set<int> threads_in(const Finding& finding);

/// Whether only a restart, or a change from outside, can end it.
inline bool will_not_clear(const Finding& finding) {
  return finding.kind == Kind::deadlock || finding.proven;
}

}  // namespace threadvitals::model
