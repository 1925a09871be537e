#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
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

/// Whether `kind` matters more than `other`. Incidents are recorded, and kept, in this order.
bool is_graver(Kind kind, Kind other);

/// One thread of a chain of waits, in words.
struct ChainLink {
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
  /// The thread at the root of the trouble; findings with the same root are one hang. 0 if unknown.
  int root_thread_id = 0;
  /// Of a starvation: its cycle is known, so it is proven unable to clear, as a deadlock always is.
  bool proven = false;
  /// Of a stall: the longest chain from a waiter to the root.
  std::vector<ChainLink> chain;
};

/// Whether only a restart, or a change from outside, can end it.
inline bool will_not_clear(const Finding& finding) {
  return finding.kind == Kind::deadlock || finding.proven;
}

}  // namespace threadvitals::model
