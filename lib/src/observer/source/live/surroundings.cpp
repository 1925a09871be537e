#include "observer/source/live/surroundings.hpp"

#include <algorithm>
#include <unordered_map>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/model/lookup.hpp"
#include "observer/source/live/listeners.hpp"
#include "observer/source/live/proc/cgroup.hpp"
#include "observer/source/live/target.hpp"

namespace threadvitals::live {
namespace {

/// By inode.
using Connections = std::unordered_multimap<std::uint64_t, model::Resource*>;

model::PeerSilence silence_of(const SocketReport& socket, bool outbound) {
  using enum model::PeerSilence::Kind;
  const SocketReport::TcpInfo& tcp = *socket.tcp;
  if (tcp.has_unacknowledged && tcp.seconds_since_acknowledged >= 1)
    return {unacknowledged, tcp.seconds_since_acknowledged};
  if (!tcp.has_unacknowledged && socket.unsent > 0) return {unread, tcp.seconds_since_sent};
  if (outbound && tcp.has_sent && tcp.seconds_since_sent <= tcp.seconds_since_received)
    return {unanswered, tcp.seconds_since_sent};
  return {silent, tcp.seconds_since_received};
}

/// The TCP connections that the threads of `process` wait on, but for those of event loops.
void add_awaited_connections(model::Snapshot& process, Connections& connections) {
  const auto add = [&](model::Resource& one) {
    if (one.kind == model::Resource::Kind::tcp && !one.peer.empty()) connections.emplace(one.inode, &one);
  };
  for (model::Thread& thread : process.threads) {
    if (!thread.wait) continue;
    add(thread.wait->resource);
    if (thread.wait->resource.kind == model::Resource::Kind::poll_list)
      std::ranges::for_each(thread.wait->resource.members, add);
  }
}

bool is_runnable(const model::Thread& thread) { return thread.kernel_state == model::KernelState::running; }

std::optional<std::uint64_t> descriptor_limit(pid_t pid) {
  const std::string limits = base::read_file(base::path_of(pid, "limits")).value_or("");
  constexpr std::string_view label = "Max open files";
  const std::size_t at = limits.find(label);
  if (at == std::string::npos) return std::nullopt;
  std::string_view rest = std::string_view(limits).substr(at + label.size());
  return base::to_number<std::uint64_t>(base::take_word(rest));
}

}  // namespace

void add_peer_states(model::Snapshot& snapshot, base::Clock::time_point as_of) {
  Connections awaited;
  add_awaited_connections(snapshot, awaited);
  for (model::Snapshot& other : snapshot.others) add_awaited_connections(other, awaited);
  const bool spins = std::ranges::any_of(snapshot.threads, [&](const model::Thread& thread) {
    return is_runnable(thread) && !model::is_observer_at_rest(snapshot, thread);
  });
  if (awaited.empty() && !spins) return;
  const pid_t task = first_live_thread(snapshot.pid, proc::TaskFolder(snapshot.pid));
  const std::set<std::uint64_t> own = spins ? sockets_of(task) : std::set<std::uint64_t>();
  if (awaited.empty() && own.empty()) return;

  const double late = base::seconds_from(as_of, base::Clock::now());
  SocketDiagnostics(task).tcp_connections(task, {}, true, [&](const SocketReport& socket) {
    if (!socket.tcp) return;
    // All that is left is the FIN, or not even that, and nobody has closed it for a while.
    if (socket.state == proc::state_close_wait && socket.unread <= 1 &&
        socket.tcp->seconds_since_acknowledged >= 1 && own.contains(socket.inode))
      snapshot.closed_peers.push_back(socket.remote.text());
    for (auto [one, end] = awaited.equal_range(socket.inode); one != end; ++one) {
      model::PeerSilence& silence = one->second->silence.emplace(silence_of(socket, one->second->outbound));
      silence.seconds = std::max(silence.seconds - late, 0.0);
    }
  });
}

void add_reached_limits(model::Snapshot& snapshot) {
  const std::string folder =
      "/proc/" + std::to_string(first_live_thread(snapshot.pid, proc::TaskFolder(snapshot.pid)));
  const auto limit = descriptor_limit(snapshot.pid);
  const std::vector<int> open = base::list_numbers(folder + "/fd").value_or(std::vector<int>());
  // The limit is on a descriptor's number.
  if (limit && std::ranges::count_if(open, [&](int number) { return std::cmp_less(number, *limit); }) >=
                   static_cast<std::ptrdiff_t>(*limit)) {
    snapshot.reached_limit = {model::ReachedLimit::Kind::descriptors, *limit};
  } else if (const auto tasks = proc::reached_task_limit(folder)) {
    snapshot.reached_limit = {model::ReachedLimit::Kind::threads, *tasks};
  }
}

}  // namespace threadvitals::live
