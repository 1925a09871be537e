// Waits, and chains of them, in words.
#pragma once

#include <string>
#include <vector>

#include "observer/model/finding.hpp"
#include "observer/model/wait_graph.hpp"
#include "observer/wording/threads.hpp"

namespace threadvitals::wording {

/// "g_db", "a lock on /run/a.lock", `task "decode", queued in pool cpu`.
std::string awaited_text(const classify::Awaited& awaited);

inline std::string awaited_text(const model::Thread& waiter) {
  return awaited_text(classify::awaited_of(waiter));
}

/// How the next thread of a chain is tied to what is waited for: "held by", "read by".
std::string tie_text(const classify::Awaited& awaited);

inline std::string tie_text(const model::Thread& waiter) { return tie_text(classify::awaited_of(waiter)); }

/// "orders-3 (4103)" in `top` itself, and with its process in another.
std::string node_text(const model::Snapshot& top, model::Node node);

/// The rest of the chain that begins with `waiter`, to follow what it waits for: ", held by orders-3 (4103),
/// which has been in recvfrom under Db::query for 12 s". Empty if nobody is known. `after_peer` is for a
/// sentence that has just named the waiter's peer by its address.
std::string rest_of_chain(const model::Snapshot& top, model::Node waiter, bool after_peer = false);

/// The same for several threads. If their chains differ, it follows the first and says so.
std::string rest_of_chains(const model::Snapshot& top, Threads waiters, bool after_peer = false);

/// What they wait for, which may be a different task for each, and where: "g_db under handle_request".
std::string awaited_text(const model::Snapshot& top, Threads waiters);

/// A chain as its parts, for drawing.
std::vector<model::ChainLink> chain_links(const model::Snapshot& top, model::Node waiter);

}  // namespace threadvitals::wording
