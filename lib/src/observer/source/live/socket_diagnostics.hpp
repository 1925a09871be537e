// The kernel's sock_diag interface, which tells of sockets' queues and timers and needs no privilege.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <vector>

#include "observer/base/descriptor.hpp"
#include "observer/source/live/proc/socket_table.hpp"

namespace threadvitals::live {

using proc::SocketReport;

/// The stream sockets of one network namespace. Not thread-safe.
class SocketDiagnostics {
 public:
  /// For the namespace that `task` is in. To enter one that is not the caller's takes CAP_SYS_ADMIN. Without
  /// that, or unless it `may_enter`, TCP sockets are read from /proc, which has no times, and Unix sockets
  /// are left out.
  explicit SocketDiagnostics(pid_t task, bool may_enter = true);

  using Visitor = proc::SocketVisitor;

  /// `task` is any that is still in the namespace.
  std::vector<SocketReport> listeners(pid_t task);
  /// Those with one of these local ports, or all if none is given.
  void tcp_connections(pid_t task, const std::set<int>& ports, bool with_info, const Visitor& visit);
  void unix_connections(const Visitor& visit);

  /// `states` has a bit for each. False if /proc had too many to read.
  bool tcp_sockets(pid_t task, unsigned states, const std::set<int>& ports, bool with_info,
                   const Visitor& visit);
  /// The inode at the other end of a Unix socket; 0 if it is unknown.
  std::uint64_t unix_peer_of(std::uint64_t inode);

 private:
  void unix_sockets(unsigned states, const Visitor& visit);

  /// Whether the namespace is the caller's. The socket is then opened for each question, so that a `Monitor`
  /// holds no descriptor for it.
  bool is_own_ = false;
  base::Descriptor foreign_;
};

}  // namespace threadvitals::live
