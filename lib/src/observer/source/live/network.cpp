#include "observer/source/live/network.hpp"

#include <algorithm>
#include <utility>

#include "observer/base/file.hpp"

namespace threadvitals::live {
namespace {

using namespace std::chrono_literals;

bool has_unread_input(const SocketReport& connection) {
  return connection.unread > (connection.state == proc::state_close_wait ? 1 : 0);
}

bool is_waiting(const SocketReport& connection) {
  return connection.inode == 0 || has_unread_input(connection);
}

/// Null if the connection came through none.
model::Listener* listener_of(const SocketReport& connection,
                             std::map<std::string, model::Listener>& listeners) {
  const std::string port = ':' + std::to_string(connection.local.port);
  for (const std::string& name :
       {connection.name(), (connection.local.is_ipv6 ? "[::]" : "0.0.0.0") + port, "[::]" + port}) {
    if (const auto listener = listeners.find(name); listener != listeners.end()) return &listener->second;
  }
  return nullptr;
}

void add_client(model::Listener::Queue& queue, double seconds) {
  ++queue.connections;
  queue.oldest_seconds = std::max(queue.oldest_seconds, seconds);
}

}  // namespace

void Network::count_clients(pid_t task, const std::vector<SocketReport>& sockets, Reading& reading) {
  Arrivals arrivals;
  const auto seconds_seen = [&](const std::string& listener, const std::string& client) {
    const auto known = arrivals_.find({listener, client});
    const auto arrival = arrivals[{listener, client}] =
        known != arrivals_.end() ? known->second : reading.time;
    return std::chrono::duration<double>(reading.time - arrival).count();
  };
  std::set<int> ports;
  bool wants_unix = false;
  std::map<std::string, std::size_t> accept_queues;
  for (const SocketReport& socket : sockets) {
    const std::string name = socket.name();
    if (!wanted_.contains(name)) continue;
    accept_queues[name] += socket.unread;
    if (socket.local.port != 0) ports.insert(socket.local.port);
    wants_unix = wants_unix || socket.local.port == 0;
    // Clients that have gone all have the inode 0, so nothing tells whether they are the same ones.
    for (const std::uint32_t client : socket.unaccepted_clients)
      add_client(reading.listeners[name].unaccepted,
                 client != 0 ? seconds_seen(name, std::to_string(client)) : 0);
  }

  // Most connections came through the same listener as the one before.
  proc::Endpoint last_address;
  model::Listener* listener = nullptr;
  const auto count = [&](const SocketReport& connection) {
    if (std::exchange(last_address, connection.local) != connection.local || connection.local.port == 0)
      listener = listener_of(connection, reading.listeners);
    if (listener == nullptr) return;
    listener->has_clients = true;
    const auto& tcp = connection.tcp;
    if (tcp && tcp->has_sent)
      listener->silent_seconds =
          std::min(listener->silent_seconds.value_or(tcp->seconds_since_sent), tcp->seconds_since_sent);
    if (connection.inode == 0 && connection.local.port != 0) {
      add_client(listener->unaccepted,
                 tcp ? tcp->seconds_since_received : seconds_seen(listener->name, connection.remote.text()));
    } else if (has_unread_input(connection)) {
      // With no times, input that is there at each reading may be a new request each time.
      const bool is_untouched = tcp && !tcp->has_sent && tcp->bytes_received <= connection.unread;
      add_client(is_untouched ? listener->untouched : listener->follow_ups,
                 tcp ? tcp->seconds_since_received : 0);
    }
  };
  // The times cost the kernel a lock on each socket, so they are asked for only when someone waits.
  bool does_anyone_wait = false;
  std::set<int> ports_in_use;
  if (!ports.empty()) {
    diagnostics_.tcp_connections(task, ports, false, [&](const SocketReport& one) {
      does_anyone_wait = does_anyone_wait || is_waiting(one);
      ports_in_use.insert(one.local.port);
    });
  }
  for (auto& [name, one] : reading.listeners) one.has_clients = ports_in_use.contains(one.port);
  if (does_anyone_wait) diagnostics_.tcp_connections(task, ports, true, count);
  if (wants_unix) diagnostics_.unix_connections(count);
  // A connection that its client has reset is still in the queue, but no longer among the sockets.
  for (const auto& [name, length] : accept_queues) {
    std::size_t& counted = reading.listeners[name].unaccepted.connections;
    counted = std::max(counted, length);
  }
  arrivals_ = std::move(arrivals);
}

std::shared_ptr<const Network::Reading> Network::read(pid_t task, const std::vector<std::string>& wanted,
                                                      base::Clock::time_point now, bool fresh) {
  const std::lock_guard lock(mutex_);
  for (const std::string& name : wanted) fresh = wanted_.insert(name).second || fresh;
  if (latest_ && !fresh && now < stale_at_) return latest_;

  const base::CpuStopwatch stopwatch;
  Reading reading{.time = now};
  const std::vector<SocketReport> sockets = diagnostics_.listeners(task);
  for (const SocketReport& socket : sockets) {
    const std::string name = socket.name();
    model::Listener& listener = reading.listeners[name];
    listener.name = name;
    listener.read_at = now;
    listener.port = socket.local.port;
    listener.inodes.insert(std::ranges::upper_bound(listener.inodes, socket.inode), socket.inode);
    reading.sum_of_inodes += socket.inode;
    if (socket.unread > 0) reading.with_accept_queue.insert(socket.inode);
  }
  std::erase_if(wanted_, [&](const std::string& name) { return !reading.listeners.contains(name); });
  count_clients(task, sockets, reading);
  // 0.1% of a core, unless that would leave an outage unseen for too long.
  stale_at_ = now + std::clamp<base::Clock::duration>(stopwatch.elapsed() * 1000, 900ms, 3900ms);
  return latest_ = std::make_shared<const Reading>(std::move(reading));
}

std::shared_ptr<Network> Networks::of(pid_t task) {
  const auto name = base::read_link(base::path_of(task, "ns/net"));
  if (!name) return nullptr;
  const std::lock_guard lock(mutex_);
  std::erase_if(by_namespace_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Network> network = by_namespace_[*name].lock();
  if (!network) by_namespace_[*name] = network = std::make_shared<Network>(task);
  return network;
}

}  // namespace threadvitals::live
