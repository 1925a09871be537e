// Clients have waited, and nobody is free. A connection that nobody has accepted proves that by itself. One
// that is merely unread does not, since a server at rest may leave it so on purpose: some threads must be
// seen to have been held up since about the time that it came.
#include <algorithm>
#include <cmath>
#include <limits>

#include "observer/classify/place.hpp"
#include "observer/classify/role.hpp"
#include "observer/classify/wait_site.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"

namespace threadvitals::diagnose {
namespace {

using classify::Role;

/// The seconds between two stops that are still one outage. The clients that came meanwhile may have given
/// up.
constexpr double longest_gap = 5;

/// How well a crowd explains why clients wait, worst first.
enum class Suspicion { keeps_waking, waits_unexplained, waits_for_client, at_work };

struct Suspects {
  std::vector<Node> nodes;
  Suspicion suspicion = Suspicion::keeps_waking;
  /// For how long the last of them to stop has got no further.
  double seconds = std::numeric_limits<double>::infinity();
  /// They stopped long before the first client came that still waits.
  bool stopped_earlier = false;

  /// Where nothing else speaks for them, how far from that client's coming they stopped, roughly.
  long distance = 0;

  auto rank() const {
    return std::tuple(!stopped_earlier && suspicion != Suspicion::keeps_waking, suspicion, -distance,
                      nodes.size());
  }
};

double seconds_stopped(const model::Thread& thread) {
  const model::Resource* connection = awaited_connection(thread);
  // A thread that keeps retrying has no such time, but its socket has.
  const double silent = connection != nullptr && connection->silence ? connection->silence->seconds : 0;
  return std::max({model::seconds_asleep(thread), thread.awake_seconds.value_or(0),
                   connection != nullptr && connection->outbound ? silent : 0});
}

Suspects suspects_in(std::vector<Node> nodes, double oldest_wait) {
  Suspects suspects{std::move(nodes)};
  for (const Node node : suspects.nodes)
    suspects.seconds = std::min(suspects.seconds, seconds_stopped(*node.thread));
  const Node first = suspects.nodes.front();
  const Role role = classify::role_of(*first.process, *first.thread);
  const model::Resource* connection = awaited_connection(*first.thread);
  if (role != Role::unknown) {
    suspects.suspicion = Suspicion::at_work;
  } else if (connection != nullptr && connection->accepted) {
    suspects.suspicion = Suspicion::waits_for_client;
  } else if (suspects.seconds >= std::min(1.0, oldest_wait * 0.75) || first.process->thread_count == 1) {
    // Workers stop a moment after their clients come, which matters where the limit is only a second.
    // A process with one thread has no housekeeper that this could be.
    suspects.suspicion = Suspicion::waits_unexplained;
    suspects.distance = std::lround(std::abs(suspects.seconds - oldest_wait) / 4);
  }
  suspects.stopped_earlier = suspects.seconds > oldest_wait + longest_gap;
  return suspects;
}

/// The threads that could serve the listener, in its own process and in the children that share it.
std::vector<Node> threads_behind(const model::Snapshot& top, const model::Listener& listener) {
  std::vector<Node> nodes;
  const auto add = [&](const model::Snapshot& process) {
    for (const model::Thread& thread : process.threads) {
      if (classify::role_of(process, thread) < Role::observer) nodes.push_back({&process, &thread});
    }
  };
  add(top);
  for (const model::Snapshot& other : top.others) {
    if (other.stacks_readable && std::ranges::count(listener.sharing_pids, other.pid) > 0) add(other);
  }
  return nodes;
}

Suspects likeliest_suspects(std::vector<Node> nodes, double oldest_wait) {
  // A supervisor or a joiner only waits for those who do the work.
  std::erase_if(nodes, [](Node node) {
    return node->idle == true ||
           (!node->idle && node->wait &&
            (node->wait->kind == model::WaitKind::child || node->wait->kind == model::WaitKind::join));
  });
  const auto activity = [](Node node) {
    // Threads that compute are somewhere else at each look.
    const bool runs = node->kernel_state == model::KernelState::running;
    return std::tuple(classify::group_of(*node.thread), runs,
                      runs ? classify::Place() : classify::place_of(*node.process, *node.thread));
  };
  Suspects best;
  for (std::vector<Node>& crowd : grouped(nodes, activity)) {
    Suspects suspects = suspects_in(std::move(crowd), oldest_wait);
    if (best.nodes.empty() || suspects.rank() > best.rank()) best = std::move(suspects);
  }
  return best;
}

/// A master has its workers' name, and so has every thread of a program that names none.
std::vector<Node> threads_of_same_loop(const model::Snapshot& top, std::vector<Node> all, Node worker) {
  const auto job_of = [&](Node node) {
    return std::tuple(classify::group_of(*node.thread), node.process == &top, node->id == node.process->pid);
  };
  const auto site_of = [](Node node) {
    return node->wait ? classify::wait_site_of(*node.process, *node.thread) : classify::WaitSite();
  };
  const classify::WaitSite site = site_of(worker);
  std::erase_if(all, [&](Node node) {
    if (job_of(node) != job_of(worker)) return true;
    const classify::WaitSite other = site_of(node);
    return site.is_whole && other.is_whole && !classify::may_share_loop(site, other);
  });
  return all;
}

std::vector<Node> fellows_of(const std::vector<Node>& workers, std::vector<Node> peers, double seconds) {
  std::erase_if(peers, [&](Node node) {
    return !node->wait || node->idle == true || std::ranges::count(workers, node) > 0;
  });
  // What is said of the first is true of all, since a timed wait is a wait too.
  std::stable_partition(peers.begin(), peers.end(), [](Node node) { return !node->wait->timed; });
  auto crowds = grouped(peers, [](Node node) {
    classify::Place place = classify::place_of(*node.process, *node.thread);
    place.timed = false;
    return place;
  });
  std::erase_if(crowds, [&](const std::vector<Node>& crowd) {
    return std::ranges::none_of(crowd, [&](Node node) {
      const double stopped = seconds_stopped(*node.thread);
      return stopped >= 1 && std::abs(stopped - seconds) <= longest_gap;
    });
  });
  return crowds.empty() ? std::vector<Node>()
                        : *std::ranges::max_element(crowds, {}, &std::vector<Node>::size);
}

/// Only a wait that names nobody could be for it. A queue takes a while to fill once its consumer has gone.
const model::EndedThread* thread_ended_before(const model::Snapshot& snapshot, const model::Thread& waiter,
                                              double seconds_stopped) {
  // An end is noticed a little late.
  constexpr double longest_before = 60, longest_after = 5;
  if (!waiter.wait || waiter.wait->lock_address == 0 || has_edge(waiter)) return nullptr;
  const model::EndedThread* latest = nullptr;
  for (const model::EndedThread& ended : snapshot.ended_threads) {
    const double before = ended.seconds_ago - seconds_stopped;
    if (before <= longest_before && before >= -longest_after) latest = &ended;
  }
  return latest;
}

bool waits_on(const model::Thread& thread, const model::Listener& listener) {
  const auto is_it = [&](const model::Resource& one) {
    return std::ranges::binary_search(listener.inodes, one.inode);
  };
  return thread.wait &&
         (is_it(thread.wait->resource) || std::ranges::any_of(thread.wait->resource.members, is_it));
}

bool is_nobody_free(const model::Listener& listener, const std::vector<Node>& all, const Suspects& suspects,
                    double limit) {
  if (listener.unaccepted.oldest_seconds >= limit) return true;
  if (suspects.nodes.empty() || suspects.suspicion == Suspicion::keeps_waking) return false;
  if (listener.untouched.oldest_seconds >= limit) {
    // Threads that wait for work also stop long before a client comes.
    constexpr std::size_t fewest_clients = 3;
    return !suspects.stopped_earlier || (suspects.suspicion >= Suspicion::waits_for_client &&
                                         listener.untouched.connections >= fewest_clients);
  }
  // Only an event loop serves all clients, so that the next request of one waits for more than its own last.
  const bool is_loop_away = std::ranges::none_of(
      all, [&](Node node) { return node->idle == true && waits_on(*node.thread, listener); });
  return is_loop_away && !suspects.stopped_earlier && suspects.seconds >= limit;
}

}  // namespace

std::optional<Diagnosis> waiting_clients(const model::Snapshot& snapshot, const model::Listener& listener) {
  const double limit = snapshot.exhausted_after_seconds;
  if (!listener.is_overdue(limit) || listener.inodes.empty()) return std::nullopt;
  const std::vector<Node> all = threads_behind(snapshot, listener);
  Suspects suspects = likeliest_suspects(all, listener.oldest_seconds());
  if (!snapshot.reached_limit && !is_nobody_free(listener, all, suspects, limit)) return std::nullopt;
  if (suspects.suspicion == Suspicion::keeps_waking ||
      (suspects.stopped_earlier && suspects.suspicion == Suspicion::waits_unexplained))
    suspects.nodes.clear();

  model::Finding finding{.kind = model::Kind::exhaustion,
                         .shared_cause = {model::Cause::Type::listener, listener.inodes.front()},
                         .listener = listener.name};
  WaitingClients evidence{&listener, std::move(suspects.nodes)};
  if (evidence.workers.empty()) return Diagnosis{std::move(finding), std::move(evidence)};
  const Node first = evidence.workers.front();
  // The pool's own finding tells the same, and more.
  const model::Pool* pool = model::pool_named(snapshot, first->pool);
  if (pool != nullptr && is_exhausted(*pool)) return std::nullopt;
  for (const Node node : evidence.workers) {
    if (node.process == &snapshot) finding.thread_ids.push_back(node->id);
  }
  finding.root_thread_id = chain_from(snapshot, first).root()->id;
  evidence.group = classify::group_of(*first.thread);
  const std::vector<Node> peers = threads_of_same_loop(snapshot, all, first);
  evidence.group_size = std::max(peers.size(), evidence.workers.size());
  evidence.fellows = fellows_of(evidence.workers, peers, suspects.seconds);
  finding.workers_stuck_seconds = suspects.seconds;
  for (const auto* crowd : {&evidence.workers, &evidence.fellows}) {
    for (const Node node : *crowd) {
      finding.worker_ids.push_back(node->id);
      finding.workers_stuck_seconds = std::min(finding.workers_stuck_seconds, seconds_stopped(*node.thread));
    }
  }
  finding.further_causes = causes_behind(snapshot, finding.worker_ids);
  for (const model::Pool& one : snapshot.pools) {
    if (one.is_declared() || one.threads != evidence.workers.size() ||
        !model::is_worker_of(one, *first.thread))
      continue;
    evidence.group = one.name;
    evidence.group_size = one.threads;
  }
  evidence.ended = thread_ended_before(snapshot, *first.thread, suspects.seconds);
  return Diagnosis{std::move(finding), std::move(evidence)};
}

}  // namespace threadvitals::diagnose
