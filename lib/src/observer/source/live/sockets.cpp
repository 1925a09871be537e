#include "observer/source/live/sockets.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <array>

namespace threadvitals::live {
namespace {

using SocketKind = model::Resource::Kind;

SocketKind kind_of_socket(const std::string& link) {
  std::array<char, 32> buffer{};
  ::getxattr(link.c_str(), "system.sockprotoname", buffer.data(), buffer.size() - 1);
  const std::string_view protocol = buffer.data();
  if (protocol.starts_with("UNIX")) return SocketKind::unix_socket;
  if (protocol.starts_with("TCP")) return SocketKind::tcp;
  return protocol.starts_with("UDP") ? SocketKind::udp : SocketKind::unidentified_socket;
}

}  // namespace

const Sockets::Entry* Sockets::Table::find(std::uint64_t inode) const {
  const auto found = std::ranges::lower_bound(entries, inode, {}, &Entry::inode);
  return found != entries.end() && found->inode == inode ? &*found : nullptr;
}

std::string Sockets::Table::path_of(std::uint64_t inode) const {
  const auto found = paths.find(inode);
  return found != paths.end() ? found->second : "";
}

std::uint64_t Sockets::Table::listener_awaited_by(const Entry& client) const {
  // A queue that is full leaves no trace of the clients that it turns away.
  const bool is_turned_away =
      client.state == proc::state_syn_sent && client.local.words == client.remote.words;
  const auto [first, last] = unread.equal_range(client.local.port);
  const bool is_unread = std::any_of(first, last, [&](const auto& server) {
    return server.second.local == client.remote && server.second.remote == client.local;
  });
  // Of those that share an address, the lowest stands for all.
  std::uint64_t lowest = 0;
  for (auto [one, end] = listeners.equal_range(client.remote.port); one != end; ++one) {
    const Entry& listener = one->second;
    const bool takes_it = listener.local == client.remote || listener.local.words == proc::Endpoint().words;
    if (takes_it && (is_unread || (is_turned_away && listener.has_unread)) &&
        (lowest == 0 || listener.inode < lowest))
      lowest = listener.inode;
  }
  return lowest;
}

std::uint64_t Sockets::unix_listener_awaited_by(std::uint64_t client) {
  if (!unix_clients_) {
    unix_clients_.emplace();
    for (const SocketReport& listener : diagnostics().listeners(task_)) {
      for (const std::uint32_t one : listener.unaccepted_clients) (*unix_clients_)[one] = listener.inode;
    }
  }
  const auto found = unix_clients_->find(client);
  return found != unix_clients_->end() ? found->second : 0;
}

/// A dump starts no thread to enter another namespace.
SocketDiagnostics& Sockets::diagnostics() {
  return diagnostics_ ? *diagnostics_ : diagnostics_.emplace(task_, false);
}

const Sockets::Table& Sockets::table(SocketKind kind) {
  // 15 MB, which a Monitor takes from its host for a moment.
  constexpr std::size_t most_sockets = 1 << 18, most_unread = 1 << 13;
  constexpr unsigned time_wait = 6;
  const auto [entry, is_new] = tables_.try_emplace(kind);
  Table& table = entry->second;
  if (!is_new) return table;
  const auto add = [&](const SocketReport& socket) {
    const Entry one{socket.inode, socket.local, socket.remote, static_cast<std::uint8_t>(socket.state),
                    socket.unread > 0};
    if (kind == SocketKind::tcp && one.state == proc::state_established &&
        (one.inode == 0 || one.has_unread) && table.unread.size() < most_unread)
      table.unread.emplace(one.remote.port, one);
    if (one.inode == 0 || table.entries.size() == most_sockets) return;
    table.entries.push_back(one);
    if (!socket.path.empty()) table.paths[one.inode] = socket.path;
    if (kind == SocketKind::tcp && one.state == proc::state_listen)
      table.listeners.emplace(one.local.port, one);
  };
  if (kind == SocketKind::tcp) {
    table.is_whole = diagnostics().tcp_sockets(task_, 0xfff & ~(1U << time_wait), {}, false, add);
  } else if (kind == SocketKind::udp) {
    for (const char* name : {"udp", "udp6"}) table.is_whole &= proc::read_socket_table(task_, name, add);
  } else if (kind == SocketKind::unix_socket) {
    table.is_whole = proc::read_socket_table(task_, "unix", add);
  }
  table.is_whole &= table.entries.size() < most_sockets;
  std::ranges::sort(table.entries, {}, &Entry::inode);
  return table;
}

model::Resource Sockets::describe(const std::string& link, std::uint64_t inode) {
  model::Resource resource{.kind = SocketKind::unidentified_socket,
                           .name = "socket:[" + std::to_string(inode) + ']',
                           .inode = inode};
  const SocketKind kind = kind_of_socket(link);
  const Table& sockets = table(kind);
  const Entry* socket = sockets.find(inode);
  has_missed_any_ = has_missed_any_ || (socket == nullptr && !sockets.is_whole);
  if (socket == nullptr) return resource;
  resource.kind = kind;
  resource.listening = socket->state == proc::state_listen;
  if (socket->remote.port != 0) resource.peer = socket->remote.text();
  const std::string local = kind == SocketKind::unix_socket ? sockets.path_of(inode) : socket->local.text();
  if (!local.empty()) {
    resource.name = local;
  } else {
    // An accepted socket has its listener's path, so one whose peer has a path is a client.
    const std::uint64_t peer = diagnostics().unix_peer_of(inode);
    if (peer == 0) resource.waiting_at = unix_listener_awaited_by(inode);
    resource.peer = sockets.path_of(peer != 0 ? peer : resource.waiting_at);
  }
  resource.outbound = !resource.peer.empty() && !sockets.listeners.contains(socket->local.port);
  if (resource.outbound && kind == SocketKind::tcp)
    resource.waiting_at = sockets.listener_awaited_by(*socket);
  resource.accepted = !resource.outbound && !resource.listening && !local.empty();
  return resource;
}

std::vector<std::uint64_t> Sockets::accepted_from(SocketKind kind, std::uint64_t listener) {
  constexpr std::size_t most = 256;
  const Table& sockets = table(kind);
  const Entry* source = sockets.find(listener);
  const std::string path = sockets.path_of(listener);
  std::vector<std::uint64_t> found;
  for (const Entry& one : sockets.entries) {
    if (source == nullptr || found.size() == most) break;
    if (&one != source && one.local.port == source->local.port && sockets.path_of(one.inode) == path)
      found.push_back(one.inode);
  }
  return found;
}

std::uint64_t Sockets::peer_of(const std::string& link, std::uint64_t inode) {
  const SocketKind kind = kind_of_socket(link);
  if (kind == SocketKind::unix_socket) return diagnostics().unix_peer_of(inode);
  const Entry* socket = kind == SocketKind::tcp ? table(kind).find(inode) : nullptr;
  if (socket == nullptr || socket->remote.port == 0) return 0;
  const std::vector<Entry>& all = table(kind).entries;
  const auto peer = std::ranges::find_if(all, [&](const Entry& other) {
    return other.local.port == socket->remote.port && other.local == socket->remote &&
           other.remote == socket->local;
  });
  return peer != all.end() ? peer->inode : 0;
}

}  // namespace threadvitals::live
