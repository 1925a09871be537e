#include "observer/source/live/proc/sockets.hpp"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include <array>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::proc {
namespace {

void add_internet_socket(std::string_view line, SocketTable& sockets) {
  std::array<std::string_view, 10> fields;
  for (std::string_view& field : fields) field = base::take_word(line);
  const auto inode = base::to_number<std::uint64_t>(fields[9]);
  if (!inode || *inode == 0) return;
  sockets.emplace(*inode, Socket{.local = endpoint_of(fields[1]),
                                 .remote = fields[2].ends_with(":0000") ? "" : endpoint_of(fields[2]),
                                 .listening = fields[3] == "0A"});
}

void add_unix_socket(std::string_view line, SocketTable& sockets) {
  std::array<std::string_view, 7> fields;
  for (std::string_view& field : fields) field = base::take_word(line);
  const auto inode = base::to_number<std::uint64_t>(fields[6]);
  if (!inode) return;
  sockets.emplace(*inode, Socket{.local = std::string(line.substr(line.empty() ? 0 : 1)),
                                 .listening = base::to_number<unsigned>(fields[3], 16) == 0x10000U});
}

std::string port_of(const std::string& endpoint) { return endpoint.substr(endpoint.rfind(':') + 1); }

/// The table that lists a socket; empty for the rarer kinds.
std::string_view table_of_socket(const std::string& link) {
  std::array<char, 32> buffer{};
  ::getxattr(link.c_str(), "system.sockprotoname", buffer.data(), buffer.size() - 1);
  const std::string_view protocol = buffer.data();
  if (protocol.starts_with("UNIX")) return "unix";
  if (protocol.starts_with("TCP")) return protocol.ends_with("v6") ? "tcp6" : "tcp";
  if (protocol.starts_with("UDP")) return protocol.ends_with("v6") ? "udp6" : "udp";
  return {};
}

}  // namespace

std::string endpoint_text(std::array<std::uint32_t, 4> words, bool is_ipv6, unsigned port) {
  // An IPv4 connection to a socket that listens for both looks like ::ffff:127.0.0.1 from that side.
  const bool mapped = is_ipv6 && words[0] == 0 && words[1] == 0 && words[2] == htonl(0xffff);
  if (mapped) words[0] = words[3];
  const bool long_form = is_ipv6 && !mapped;
  std::array<char, INET6_ADDRSTRLEN> address{};
  ::inet_ntop(long_form ? AF_INET6 : AF_INET, words.data(), address.data(), address.size());
  return (long_form ? "[" + std::string(address.data()) + "]" : address.data()) + ":" + std::to_string(port);
}

std::string endpoint_of(std::string_view text) {
  const std::string_view digits = base::take_until(text, ':');
  std::array<std::uint32_t, 4> words{};
  for (std::size_t i = 0; i < words.size() && 8 * i < digits.size(); ++i) {
    words[i] = base::to_number<std::uint32_t>(digits.substr(8 * i, 8), 16).value_or(0);
  }
  return endpoint_text(words, digits.size() > 8, base::to_number<unsigned>(text, 16).value_or(0));
}

SocketTable parse_socket_table(std::string_view table, std::string_view text) {
  SocketTable sockets;
  while (!text.empty()) {
    const std::string_view line = base::take_until(text, '\n');
    if (table == "unix") {
      add_unix_socket(line, sockets);
    } else {
      add_internet_socket(line, sockets);
    }
  }
  return sockets;
}

const SocketTable& Sockets::table(std::string_view name) {
  const auto [table, is_new] = tables_.try_emplace(name);
  if (is_new) {
    // About 28,000 TCP sockets, of which the listeners come first.
    constexpr std::size_t most_bytes = 4 << 20;
    const std::string text = base::read_first_lines(base::path_of(task_, "net/").append(name), most_bytes);
    constexpr std::size_t longest_line = 256;
    if (text.size() + longest_line >= most_bytes) cut_tables_.insert(name);
    table->second = parse_socket_table(name, text);
  }
  return table->second;
}

const Socket* Sockets::find(std::string_view name, std::uint64_t inode) {
  if (name.empty()) return nullptr;
  const SocketTable& sockets = table(name);
  const auto found = sockets.find(inode);
  return found != sockets.end() ? &found->second : nullptr;
}

bool Sockets::is_listened_on(const std::string& endpoint) {
  if (!listening_ports_) {
    listening_ports_.emplace();
    for (const char* name : {"tcp", "tcp6"}) {
      for (const auto& [inode, socket] : table(name)) {
        if (socket.listening) listening_ports_->insert(port_of(socket.local));
      }
    }
  }
  return listening_ports_->contains(port_of(endpoint));
}

model::Resource Sockets::describe(const std::string& link, std::uint64_t inode) {
  using enum model::Resource::Kind;
  model::Resource resource{
      .kind = unidentified_socket, .name = "socket:[" + std::to_string(inode) + ']', .inode = inode};
  const std::string_view name = table_of_socket(link);
  const Socket* socket = find(name, inode);
  has_missed_any_ = has_missed_any_ || (socket == nullptr && cut_tables_.contains(name));
  if (socket == nullptr) return resource;
  resource.kind = name == "unix" ? unix_socket : name.starts_with("udp") ? udp : tcp;
  resource.listening = socket->listening;
  resource.peer = socket->remote;
  if (!socket->local.empty()) {
    resource.name = socket->local;
  } else if (const Socket* peer = find(name, unix_peer_of(inode))) {
    // An accepted socket has its listener's path, so one whose peer has a path is a client.
    resource.peer = peer->local;
  }
  resource.outbound = !resource.peer.empty() && (resource.kind != tcp || !is_listened_on(socket->local));
  resource.accepted = !resource.outbound && !resource.listening && !socket->local.empty();
  return resource;
}

std::uint64_t Sockets::peer_of(const std::string& link, std::uint64_t inode) {
  const std::string_view name = table_of_socket(link);
  if (name == "unix") return unix_peer_of(inode);
  const Socket* socket = name.starts_with("tcp") ? find(name, inode) : nullptr;
  if (socket == nullptr || socket->remote.empty()) return 0;
  if (tcp_inodes_.empty()) {
    for (const char* other : {"tcp", "tcp6"}) {
      for (const auto& [its_inode, one] : table(other)) tcp_inodes_[{one.local, one.remote}] = its_inode;
    }
  }
  const auto peer = tcp_inodes_.find({socket->remote, socket->local});
  return peer != tcp_inodes_.end() ? peer->second : 0;
}

// /proc does not pair Unix sockets. sock_diag does, for the observer's own network namespace.
std::uint64_t Sockets::unix_peer_of(std::uint64_t inode) {
  if (!diagnostics_) diagnostics_.reset(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  struct {
    nlmsghdr header;
    unix_diag_req query;
  } request{{.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = AF_UNIX,
             .udiag_states = ~0U,
             .udiag_ino = static_cast<std::uint32_t>(inode),
             .udiag_show = UDIAG_SHOW_PEER,
             .udiag_cookie = {~0U, ~0U}}};
  struct {
    nlmsghdr header;
    unix_diag_msg socket;
    nlattr attribute;
    std::uint32_t peer;
  } reply{};
  const bool answered = diagnostics_ && ::send(diagnostics_.get(), &request, sizeof request, 0) > 0 &&
                        ::recv(diagnostics_.get(), &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply;
  const bool has_peer = answered && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                        reply.attribute.nla_type == UNIX_DIAG_PEER;
  return has_peer ? reply.peer : 0;
}

}  // namespace threadvitals::proc
