// What the kernel tells of a socket, and its tables in /proc/PID/net.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace threadvitals::proc {

/// The kernel's numbers, whose header in the C library clashes with <linux/tcp.h>. Unix sockets use them too.
inline constexpr unsigned state_established = 1, state_syn_sent = 2, state_close_wait = 8, state_listen = 10;

/// An IP address and a port. It is made text only when needed, since there may be hundreds of thousands.
struct Endpoint {
  Endpoint() = default;
  /// Takes the address as the kernel keeps it.
  Endpoint(std::array<std::uint32_t, 4> given, bool is_long, unsigned given_port);

  /// "127.0.0.1:3306" or "[::1]:3306".
  std::string text() const;
  bool operator==(const Endpoint&) const = default;

  std::array<std::uint32_t, 4> words{};
  bool is_ipv6 = false;
  std::uint16_t port = 0;
};

struct SocketReport {
  struct TcpInfo {
    double seconds_since_received = 0;
    double seconds_since_sent = 0;
    double seconds_since_acknowledged = 0;
    std::uint64_t bytes_received = 0;
    bool has_sent = false;
    bool has_unacknowledged = false;
  };

  /// "127.0.0.1:8080", or a Unix socket's path.
  std::string name() const { return local.port != 0 ? local.text() : path; }

  /// 0 for a connection that has not been accepted.
  std::uint64_t inode = 0;
  /// Their ports are 0 if there is no such address, as for a Unix socket.
  Endpoint local;
  Endpoint remote;
  std::string path;
  unsigned state = 0;
  /// Bytes, of which a FIN is one. For a listener, connections.
  std::uint64_t unread = 0;
  std::uint64_t unsent = 0;
  /// Of a Unix listener: the inodes of the clients that it has not accepted, with 0 for each that has given
  /// up.
  std::vector<std::uint32_t> unaccepted_clients;
  std::optional<TcpInfo> tcp;
};

/// Is given the sockets one at a time.
using SocketVisitor = std::function<void(const SocketReport&)>;

/// `table` is the name of the file: tcp, tcp6, udp, udp6 or unix.
void parse_socket_table(std::string_view table, std::string_view text, const SocketVisitor& visit);

/// Reads about the first 28,000 sockets, of which the listeners come first. False if there are more.
bool read_socket_table(int task, std::string_view table, const SocketVisitor& visit);

}  // namespace threadvitals::proc
