// Who waits for whom. The nodes are the threads of a snapshot and of the other processes in it, and each wait
// with a known owner, pool or process is an edge. Findings are properties of this one graph.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "observer/model/finding.hpp"
#include "observer/model/snapshot.hpp"

namespace threadvitals::model {

/// A thread, and the process that it is in.
struct Node {
  const Snapshot* process = nullptr;
  const Thread* thread = nullptr;

  explicit operator bool() const { return thread != nullptr; }
  const Thread* operator->() const { return thread; }
  bool operator==(const Node&) const = default;
};

/// The waits that lead from one thread to the one at the root of its trouble.
struct Chain {
  /// Each waits for the next.
  std::vector<Node> nodes;
  /// If the last waits for an earlier one, that one.
  Node closes_on;

  /// The last thread or, so that it is the same from wherever a cycle is entered, the cycle's lowest.
  Node root() const;
};

/// In `top`, or in one of its other processes. Empty if there is no such thread or process.
Node node_with_id(const Snapshot& top, int id);
const Snapshot* process_with_id(const Snapshot& top, int pid);

/// Whether it is known what thread, pool or process could end its wait.
bool has_edge(const Thread& thread);

/// Whether it was seen waiting for a lock that it had got by the time the owner was read.
bool has_just_got_lock(const Thread& thread);

/// Whether a wait is one that is meant to be short: for a lock, or for another process to take what is
/// written. The others, such as a join or a read, last for as long as the work behind them does.
bool should_be_short(const Thread& thread);

/// Whether a wait becomes a stall if it lasts: those, and also a read of a file, a page fault, and one that
/// `holds_up_others`.
bool may_stall(const Thread& thread);

/// The one connection that a thread waits on; null if there is none, or several.
const Resource* awaited_connection(const Thread& thread);

/// The thread that `waiter` waits for. If any of several could end the wait, the one that says most about it.
Node awaited_by(const Snapshot& top, Node waiter);

Chain chain_from(const Snapshot& top, Node start);

/// What most of these threads wait behind: the thread at the root of their chains, and the listeners on the
/// way that have not taken their requests.
std::set<Cause> causes_behind(const Snapshot& top, std::span<const int> thread_ids);

}  // namespace threadvitals::model
