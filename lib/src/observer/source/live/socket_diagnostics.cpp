#include "observer/source/live/socket_diagnostics.hpp"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>

#include "observer/base/file.hpp"
#include "observer/base/own_thread.hpp"
#include "observer/source/live/seccomp.hpp"

namespace threadvitals::live {
namespace {

using proc::state_listen;
constexpr unsigned connected_states = 1U << proc::state_established | 1U << proc::state_close_wait;

/// A structure may be shorter in an older kernel, and the rest is then zero.
template <class Value>
Value value_in(std::string_view bytes) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

template <class Value>
void append_bytes(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// The payload of one attribute after a message's fixed part; empty if there is none.
std::string_view attribute_in(std::string_view message, std::size_t fixed_size, int type) {
  for (std::size_t at = NLMSG_ALIGN(fixed_size); at + sizeof(nlattr) <= message.size();) {
    const auto header = value_in<nlattr>(message.substr(at));
    if (header.nla_len < sizeof header) break;
    if (header.nla_type == type) return message.substr(at + sizeof header, header.nla_len - sizeof header);
    at += NLMSG_ALIGN(header.nla_len);
  }
  return {};
}

base::Descriptor open_diagnostics() {
  // A host's own filter may kill it for a kind of socket that it never uses.
  if (has_sandboxed_itself()) return {};
  const base::StandardNumbersHeld held;
  return base::Descriptor(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
}

/// Gives `take` the message about each socket. Returns false if the kernel refuses.
bool ask_kernel(const base::Descriptor& socket, std::uint16_t type, const std::string& query,
                const std::function<void(std::string_view)>& take,
                std::uint16_t flags = NLM_F_REQUEST | NLM_F_DUMP) {
  std::string request;
  append_bytes(request, nlmsghdr{.nlmsg_len = static_cast<std::uint32_t>(NLMSG_LENGTH(query.size())),
                                 .nlmsg_type = type,
                                 .nlmsg_flags = flags});
  request += query;
  if (!socket || ::send(socket.get(), request.data(), request.size(), 0) < 0) return false;
  // The kernel makes each part during the call before, so none is ever waited for.
  std::string buffer((flags & NLM_F_DUMP) != 0 ? 32768 : 256, '\0');
  for (ssize_t size = 0; (size = ::recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
    for (std::string_view rest(buffer.data(), size); rest.size() >= sizeof(nlmsghdr);) {
      const auto header = value_in<nlmsghdr>(rest);
      const std::string_view message = rest.substr(sizeof header, header.nlmsg_len - sizeof header);
      if (header.nlmsg_type != type) return value_in<int>(message) == 0;
      take(message);
      rest.remove_prefix(std::min<std::size_t>(rest.size(), NLMSG_ALIGN(header.nlmsg_len)));
    }
  }
  return false;
}

/// A program for the kernel, which spares it the work of describing all other sockets.
std::string port_filter(const std::set<int>& ports) {
  std::string program;
  std::size_t left = 12 * ports.size() - 4;
  for (const int port : ports) {
    // Running off the end exactly accepts a socket, and jumping four bytes past it rejects it.
    append_bytes(program, inet_diag_bc_op{INET_DIAG_BC_S_EQ, 8, 12});
    append_bytes(program, inet_diag_bc_op{0, 0, static_cast<unsigned short>(port)});
    if (left > 8)
      append_bytes(program, inet_diag_bc_op{INET_DIAG_BC_JMP, 4, static_cast<unsigned short>(left - 8)});
    left -= 12;
  }
  std::string attribute;
  append_bytes(attribute,
               nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + program.size()), INET_DIAG_REQ_BYTECODE});
  return attribute + program;
}

SocketReport tcp_report(std::string_view message) {
  const auto socket = value_in<inet_diag_msg>(message);
  const bool is_long = socket.idiag_family == AF_INET6;
  SocketReport report{.inode = socket.idiag_inode,
                      .local = {std::to_array(socket.id.idiag_src), is_long, ntohs(socket.id.idiag_sport)},
                      .remote = {std::to_array(socket.id.idiag_dst), is_long, ntohs(socket.id.idiag_dport)},
                      .state = socket.idiag_state,
                      .unread = socket.idiag_rqueue,
                      .unsent = socket.idiag_wqueue};
  if (const std::string_view bytes = attribute_in(message, sizeof socket, INET_DIAG_INFO); !bytes.empty()) {
    const auto info = value_in<tcp_info>(bytes);
    report.tcp = {info.tcpi_last_data_recv / 1e3, info.tcpi_last_data_sent / 1e3,
                  info.tcpi_last_ack_recv / 1e3,  info.tcpi_bytes_received,
                  info.tcpi_data_segs_out > 0,    info.tcpi_unacked > 0};
  }
  return report;
}

}  // namespace

SocketDiagnostics::SocketDiagnostics(pid_t task, bool may_enter) {
  const std::string path = base::path_of(task, "ns/net");
  is_own_ = base::read_link(path) == base::read_link("/proc/thread-self/ns/net");
  if (is_own_ || !may_enter) return;
  // A socket stays in the namespace that it was made in, so only this short-lived thread ever enters it.
  base::start_own_thread("tv-network", [&] {
    const base::Descriptor network(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (network && ::setns(network.get(), CLONE_NEWNET) == 0) foreign_ = open_diagnostics();
  }).join();
}

bool SocketDiagnostics::tcp_sockets(pid_t task, unsigned states, const std::set<int>& ports, bool with_info,
                                    const Visitor& visit) {
  constexpr std::size_t most_filtered_ports = 4096;
  const base::Descriptor own = is_own_ ? open_diagnostics() : base::Descriptor();
  // The older request covers IPv4 and IPv6 in one pass over the kernel's table, which is most of the cost.
  std::string query;
  append_bytes(
      query, inet_diag_req{.idiag_ext = static_cast<std::uint8_t>(with_info ? 1 << (INET_DIAG_INFO - 1) : 0),
                           .idiag_states = states});
  if (!ports.empty() && ports.size() <= most_filtered_ports) query += port_filter(ports);
  bool has_answered = false;
  const auto take = [&](std::string_view message) {
    has_answered = true;
    visit(tcp_report(message));
  };
  if (ask_kernel(is_own_ ? own : foreign_, TCPDIAG_GETSOCK, query, take) || has_answered) return true;
  bool has_read_all = true;
  for (const char* table : {"tcp", "tcp6"}) {
    has_read_all &= proc::read_socket_table(task, table, [&](const SocketReport& one) {
      if ((states >> one.state & 1) != 0 && (ports.empty() || ports.contains(one.local.port))) visit(one);
    });
  }
  return has_read_all;
}

std::uint64_t SocketDiagnostics::unix_peer_of(std::uint64_t inode) {
  std::string query;
  append_bytes(query, unix_diag_req{.sdiag_family = AF_UNIX,
                                    .udiag_states = ~0U,
                                    .udiag_ino = static_cast<std::uint32_t>(inode),
                                    .udiag_show = UDIAG_SHOW_PEER,
                                    .udiag_cookie = {~0U, ~0U}});
  std::uint32_t peer = 0;
  const base::Descriptor own = is_own_ ? open_diagnostics() : base::Descriptor();
  ask_kernel(
      is_own_ ? own : foreign_, SOCK_DIAG_BY_FAMILY, query,
      [&](std::string_view message) {
        peer = value_in<std::uint32_t>(attribute_in(message, sizeof(unix_diag_msg), UNIX_DIAG_PEER));
      },
      NLM_F_REQUEST);
  return peer;
}

void SocketDiagnostics::unix_sockets(unsigned states, const Visitor& visit) {
  const base::Descriptor own = is_own_ ? open_diagnostics() : base::Descriptor();
  std::string query;
  append_bytes(query, unix_diag_req{.sdiag_family = AF_UNIX,
                                    .udiag_states = states,
                                    .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN | UDIAG_SHOW_ICONS});
  ask_kernel(is_own_ ? own : foreign_, SOCK_DIAG_BY_FAMILY, query, [&](std::string_view message) {
    const auto socket = value_in<unix_diag_msg>(message);
    std::string name(attribute_in(message, sizeof socket, UNIX_DIAG_NAME));
    if (name.empty() || socket.udiag_type == SOCK_DGRAM) return;
    // An abstract name begins with a zero, which /proc writes as @. A path ends with one.
    if (name.front() != '\0') name.resize(std::strlen(name.c_str()));
    std::ranges::replace(name, '\0', '@');
    const auto queues = value_in<unix_diag_rqlen>(attribute_in(message, sizeof socket, UNIX_DIAG_RQLEN));
    SocketReport report{.inode = socket.udiag_ino,
                        .path = std::move(name),
                        .state = socket.udiag_state,
                        .unread = queues.udiag_rqueue};
    for (auto clients = attribute_in(message, sizeof socket, UNIX_DIAG_ICONS); clients.size() >= 4;
         clients.remove_prefix(4))
      report.unaccepted_clients.push_back(value_in<std::uint32_t>(clients));
    visit(report);
  });
}

std::vector<SocketReport> SocketDiagnostics::listeners(pid_t task) {
  std::vector<SocketReport> all;
  const Visitor add = [&](const SocketReport& listener) { all.push_back(listener); };
  tcp_sockets(task, 1U << state_listen, {}, false, add);
  unix_sockets(1U << state_listen, add);
  return all;
}

void SocketDiagnostics::tcp_connections(pid_t task, const std::set<int>& ports, bool with_info,
                                        const Visitor& visit) {
  tcp_sockets(task, connected_states, ports, with_info, visit);
}

void SocketDiagnostics::unix_connections(const Visitor& visit) { unix_sockets(connected_states, visit); }

}  // namespace threadvitals::live
