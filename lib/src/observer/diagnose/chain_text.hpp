// A chain of waits in words.
#pragma once

#include <string>
#include <vector>

#include "observer/diagnose/wait_graph.hpp"
#include "observer/model/finding.hpp"

namespace threadvitals::diagnose {

/// What a thread waits for: "g_db", "a lock on /run/a.lock", `task "decode", queued in pool cpu`.
std::string awaited_text(const model::Thread& waiter);

/// "orders-3 (4103)" in `top` itself, and with its process in another.
std::string node_text(const model::Snapshot& top, Node node);

/// How the thread after `waiter` in a chain is tied to what is waited for: "held by", "read by".
std::string tie_text(const model::Thread& waiter);

/// What the thread at the end of a chain does: "has been in recvfrom under Db::query for 12 s".
std::string activity_text(Node node);

/// The rest of the chain that begins with `waiter`, to follow what it waits for: ", held by orders-3 (4103),
/// which has been in recvfrom under Db::query for 12 s". Empty if nobody is known.
std::string rest_of_chain(const model::Snapshot& top, Node waiter);

/// The same chain as its parts, for drawing.
std::vector<model::ChainLink> chain_links(const model::Snapshot& top, Node waiter);

}  // namespace threadvitals::diagnose
