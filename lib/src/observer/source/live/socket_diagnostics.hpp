// The kernel's sock_diag interface, which tells of sockets' queues and timers and needs no privilege.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "observer/base/descriptor.hpp"

namespace threadvitals::live {

struct SocketReport {
  struct TcpInfo {
    double seconds_since_received = 0;
    double seconds_since_sent = 0;
    double seconds_since_acknowledged = 0;
    std::uint64_t bytes_received = 0;
    bool has_sent = false;
    bool has_unacknowledged = false;
  };

  /// 0 for a connection that has not been accepted.
  std::uint64_t inode = 0;
  /// "127.0.0.1:8080", or a Unix socket's path.
  std::string local;
  std::string remote;
  /// The local one; 0 for a Unix socket.
  int port = 0;
  bool listening = false;
  bool closed_by_peer = false;
  /// Bytes, of which a FIN is one. For a listener, connections.
  std::uint64_t unread = 0;
  std::uint64_t unsent = 0;
  /// Of a Unix listener: the inodes of the clients that it has not accepted, with 0 for each that has given
  /// up.
  std::vector<std::uint32_t> unaccepted_clients;
  std::optional<TcpInfo> tcp;
};

/// The stream sockets of one network namespace. Not thread-safe.
class SocketDiagnostics {
 public:
  /// For the namespace that `task` is in. To enter one that is not the caller's takes CAP_SYS_ADMIN. Without
  /// that, TCP sockets are read from /proc, which has no times, and Unix sockets are left out.
  explicit SocketDiagnostics(pid_t task);

  /// Is given the sockets one at a time, since there may be hundreds of thousands.
  using Visitor = std::function<void(SocketReport)>;

  /// `task` is any that is still in the namespace.
  std::vector<SocketReport> listeners(pid_t task);
  /// Those with one of these local ports, or all if none is given.
  void tcp_connections(pid_t task, const std::set<int>& ports, bool with_info, const Visitor& visit);
  void unix_connections(const Visitor& visit);

 private:
  void tcp_sockets(pid_t task, unsigned states, const std::set<int>& ports, bool with_info,
                   const Visitor& visit);
  void unix_sockets(unsigned states, const Visitor& visit);

  /// Whether the namespace is the caller's. The socket is then opened for each question, so that a `Monitor`
  /// holds no descriptor for it.
  bool is_own_ = false;
  base::Descriptor foreign_;
};

}  // namespace threadvitals::live
