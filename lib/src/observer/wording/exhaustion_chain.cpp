// An exhaustion as a chain: the work that waits, the workers, and what holds them up.
#include <algorithm>
#include <array>

#include "observer/model/spelling.hpp"
#include "observer/wording/findings.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::wording {
namespace {

using model::ChainLink;
using model::Node;

/// What is true of each of the workers.
std::string crowd_activity(const std::vector<Node>& workers) {
  const Node first = workers.front();
  // Frames refer to the modules of their own process.
  diagnose::Threads in_first;
  for (const Node worker : workers) {
    if (worker.process == first.process) in_first.push_back(worker.thread);
  }
  if (first->kernel_state == model::KernelState::running)
    return "are" + on_cpu_text(*first.process, in_first, false);
  const classify::Place place = classify::place_of(*first.process, *first.thread);
  const bool in_one_place = std::ranges::all_of(
      in_first, [&](const model::Thread* one) { return classify::place_of(*first.process, *one) == place; });
  return in_one_place ? "are " + place_text(place) : "wait" + location_text(*first.process, in_first);
}

/// `who` names the workers if there are several.
std::vector<ChainLink> chain_through(const model::Snapshot& top, ChainLink waiting,
                                     const std::vector<Node>& workers, std::string who) {
  const Node first = workers.front();
  std::vector<ChainLink> links = chain_links(top, first);
  diagnose::Threads threads(workers.size());
  std::ranges::transform(workers, threads.begin(), &Node::thread);
  std::optional<ChainLink> peers = peers_link(threads);
  const bool have_one_cause = std::ranges::all_of(workers, [&](Node worker) {
    return awaited_by(top, worker) == awaited_by(top, first) &&
           (peers || links.front().awaited.empty() ||
            classify::awaited_of(*worker.thread) == classify::awaited_of(*first.thread));
  });
  if (workers.size() > 1) {
    // Where their causes differ, the chain goes on from the first of them.
    if (!have_one_cause && !peers && links.size() > 1) links.insert(links.begin(), {.tie = "among them"});
    ChainLink& crowd = links.front();
    crowd = {.thread_id = first->id,
             .who = std::move(who),
             .activity = crowd_activity(workers),
             .awaited = have_one_cause ? crowd.awaited : "",
             .tie = crowd.tie,
             .pid = first.process == &top ? 0 : first.process->pid};
    for (const Node worker : workers) crowd.thread_ids.push_back(worker->id);
  }
  // A peer is the next step of those that wait on it: the workers, or else the thread that holds them up.
  const model::Chain chain = chain_from(top, first);
  if (peers && !have_one_cause) links.resize(1);
  const std::size_t client = peers ? 0 : links.size() - 1;
  if (!peers && chain.nodes.size() > 1 && !chain.closes_on)
    peers = peers_link(std::array{chain.nodes.back().thread});
  if (peers) {
    links[client].awaited.clear();
    links[client].tie = "waiting on";
    if (client + 1 < links.size()) peers->tie = "which is";
    links.insert(links.begin() + static_cast<std::ptrdiff_t>(client + 1), std::move(*peers));
  }
  waiting.tie = "waiting for";
  links.insert(links.begin(), std::move(waiting));
  return links;
}

std::string oldest_text(double seconds) {
  return seconds < 1 ? "" : "the oldest has waited " + model::duration_text(seconds);
}

}  // namespace

std::vector<ChainLink> chain_of(const model::Snapshot& snapshot, const diagnose::Exhaustion& exhaustion) {
  // A group's lanes may be free while one key has no room.
  if (exhaustion.most.empty() || exhaustion.verdict == diagnose::Exhaustion::Verdict::no_majority ||
      exhaustion.now->group)
    return {};
  const model::Pool& pool = *exhaustion.now;
  std::vector<Node> workers;
  workers.reserve(exhaustion.most.size());
  for (const model::Thread* worker : exhaustion.most) workers.push_back({&snapshot, worker});
  const std::size_t all = exhaustion.workers.size();
  return chain_through(snapshot,
                       {.who = pool.queued > 0 ? model::count_text(pool.queued, "queued task") : "New tasks",
                        .activity = oldest_text(pool.oldest_queued_seconds)},
                       workers,
                       (workers.size() == all ? "All " : std::to_string(workers.size()) + " of ") +
                           std::to_string(all) + " workers of pool " + pool.name);
}

std::vector<ChainLink> chain_of(const model::Snapshot& snapshot, const diagnose::WaitingClients& clients) {
  const model::Listener& listener = *clients.listener;
  ChainLink waiting{.who = model::count_text(listener.waiting(), "client") + " of " + listener.name,
                    .activity = oldest_text(listener.oldest_seconds())};
  if (snapshot.reached_limit) {
    waiting.tie = "held back by";
    return {std::move(waiting), {.who = "A limit", .activity = limit_text(*snapshot.reached_limit)}};
  }
  if (clients.workers.empty()) return {};
  return chain_through(snapshot, std::move(waiting), clients.workers, suspects_text(snapshot, clients));
}

}  // namespace threadvitals::wording
