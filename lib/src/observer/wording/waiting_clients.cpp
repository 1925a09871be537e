#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/findings.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::wording {
namespace {

std::string running_text(const model::Snapshot& snapshot, const model::Snapshot& process,
                         const diagnose::Threads& threads) {
  std::string text = on_cpu_text(process, threads, true);
  return snapshot.throttled_share >= 0.25 ? text + ", and " + throttled_text(snapshot) : text;
}

/// What threads in one place wait for there.
std::string wait_text(const model::Snapshot& snapshot, const std::vector<model::Node>& workers,
                      const diagnose::Threads& threads) {
  const model::Node first = workers.front();
  if (!first->wait) return {};
  if (const std::string peers = peers_text(threads); !peers.empty())
    return peers + rest_of_chains(snapshot, threads, true);
  const std::string time = time_waited_text(threads, model::seconds_asleep);
  std::string text = time.empty() ? "" : " for " + time;
  const bool is_futex = first->wait->lock_address != 0 && first->wait->kind != model::WaitKind::future;
  const bool has_one_lock = std::ranges::all_of(threads, [&](const model::Thread* one) {
    // A condition variable's waiters take turns at two words that lie side by side.
    return one->wait && one->wait->lock_address / 8 == first->wait->lock_address / 8;
  });
  text += is_futex && has_one_lock ? ", on " + first->wait->lock_name : resources_text(threads);
  return text + rest_of_chains(snapshot, threads);
}

}  // namespace

std::string limit_text(const model::ReachedLimit& reached) {
  const std::string limit = std::to_string(reached.limit);
  return reached.kind == model::ReachedLimit::Kind::descriptors
             ? "It has all " + limit + " descriptors open that its limit allows"
             : "Its cgroup has all " + limit + " threads and processes that pids.max allows";
}

std::string suspects_text(const model::Snapshot& snapshot, const diagnose::WaitingClients& clients) {
  const model::Node first = clients.workers.front();
  const std::size_t count = clients.workers.size();
  if (count == 1) return node_text(snapshot, first);
  const std::string& group = clients.group;
  // The threads of a program that names none are all in one group, whatever their jobs.
  return count == clients.group_size ? "All " + std::to_string(count) + " workers of pool " + group
                                     : std::to_string(count) + " threads (" + group + ')';
}

std::optional<model::ChainLink> peers_link(Threads threads) {
  const model::Resource* first = model::awaited_connection(*threads.front());
  std::set<std::string> peers, hosts;
  // The shortest silence holds for all, if theirs are of one kind.
  std::set<model::PeerSilence::Kind> kinds;
  double seconds = std::numeric_limits<double>::infinity();
  for (const model::Thread* thread : threads) {
    const model::Resource* connection = model::awaited_connection(*thread);
    if (connection == nullptr || connection->peer.empty() || connection->outbound != first->outbound)
      return std::nullopt;
    peers.insert(connection->peer);
    hosts.insert(connection->peer.substr(0, connection->peer.rfind(':')));
    const model::PeerSilence silence = connection->silence.value_or(model::PeerSilence());
    kinds.insert(silence.kind);
    seconds = std::min(seconds, silence.seconds);
  }
  model::ChainLink link{.who = peers.size() == 1
                                   ? (first->outbound ? "" : "the client ") + *peers.begin()
                                   : model::count_text(peers.size(), first->outbound ? "peer" : "client")};
  if (peers.size() > 1 && hosts.size() == 1) link.who += " at " + *hosts.begin();
  if (kinds.size() > 1 || seconds < 1) return link;
  // By `PeerSilence::Kind`.
  constexpr std::array verbs{"not answered", "not acknowledged anything", "not read", "sent nothing"};
  link.activity = std::string(peers.size() == 1 ? "has " : "have ") +
                  verbs.at(static_cast<std::size_t>(*kinds.begin())) + " for " +
                  model::duration_text(seconds);
  return link;
}

std::string peers_text(Threads threads) {
  const std::optional<model::ChainLink> link = peers_link(threads);
  if (!link) return {};
  return ", waiting on " + link->who + (link->activity.empty() ? "" : ", which " + link->activity);
}

std::string finding_text(const model::Snapshot& snapshot, const model::Finding& /*finding*/,
                         const diagnose::WaitingClients& clients) {
  const model::Listener& listener = *clients.listener;
  const std::size_t count = listener.waiting();
  std::string text = model::count_text(count, "client") + " of " +
                     (listener.port != 0 ? "port " + std::to_string(listener.port) : listener.name) +
                     (count == 1 ? " has waited " : " have waited up to ") +
                     model::duration_text(listener.oldest_seconds()) + ", and ";
  if (snapshot.reached_limit) return text + "it cannot take them. " + limit_text(*snapshot.reached_limit);
  if (clients.workers.empty()) {
    return text + "nobody accepts them" +
           (listener.sharing_pids.empty() ? ""
                                          : ". It shares the listener with " +
                                                model::count_text(listener.sharing_pids.size(), "worker"));
  }

  const model::Node first = clients.workers.front();
  diagnose::Threads threads(clients.workers.size());
  std::ranges::transform(clients.workers, threads.begin(), &model::Node::thread);
  // Frames refer to the modules of their own process.
  diagnose::Threads in_first = threads;
  std::erase_if(in_first, [&](const model::Thread* one) {
    return model::thread_with_id(*first.process, one->id) == nullptr;
  });
  text += "nobody is free. " + suspects_text(snapshot, clients) + (threads.size() == 1 ? " is" : " are");
  text +=
      first->kernel_state == model::KernelState::running
          ? running_text(snapshot, *first.process, in_first)
          : ' ' + place_text(*first.process, *first.thread) + wait_text(snapshot, clients.workers, threads);
  if (!clients.fellows.empty()) {
    const model::Node fellow = clients.fellows.front();
    text += ". " + std::to_string(clients.fellows.size()) +
            (clients.fellows.size() == 1 ? " more is " : " more are ") +
            place_text(*fellow.process, *fellow.thread) +
            callers_text(*fellow.process, std::array{fellow.thread});
  }
  if (const model::EndedThread* ended = clients.ended) {
    text += ". Thread " + model::thread_text({.id = ended->id, .name = ended->name}) + " ended " +
            model::duration_text(ended->seconds_ago) + " ago, just before";
  }
  const auto read = std::ranges::count_if(snapshot.others, [&](const model::Snapshot& other) {
    return other.stacks_readable && std::ranges::count(listener.sharing_pids, other.pid) > 0;
  });
  const std::size_t unread = listener.sharing_pids.size() - read;
  return unread == 0
             ? text
             : text + ". The stacks of " + model::count_text(unread, "more worker") + " were not read";
}

}  // namespace threadvitals::wording
