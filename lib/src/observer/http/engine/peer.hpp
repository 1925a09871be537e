// Who is at the other end of a connection.
#pragma once

#include <linux/inet_diag.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "observer/http/engine/address.hpp"
#include "observer/http/engine/socket.hpp"

namespace threadvitals::http {

struct Peer {
  bool loopback = false;
  /// The user who made a loopback peer's socket.
  std::optional<uid_t> user;
  /// Why a loopback peer's user is unknown, as a clause.
  std::string problem;
};

/// Asks the kernel's sock_diag interface for the one socket at the other end, which takes no longer on a
/// machine with many connections. For one thread at a time; no call waits.
class PeerFinder {
 public:
  /// Keeps a descriptor, so that it still works when the host has used up the rest.
  PeerFinder();

  /// Why no peer can be identified, as a clause; empty if nothing is known to prevent it.
  std::string problem() const;

  /// `connection` was just accepted from `remote`.
  Peer identify(int connection, const Endpoint& remote);

 private:
  void open();
  std::optional<inet_diag_msg> look_up(const Endpoint& source, const Endpoint& destination);

  /// The id that the kernel gives for every user who is not mapped into our user namespace, if there are any.
  const std::optional<uid_t> overflow_user_;
  std::optional<Socket> netlink_;
  int open_error_ = 0;
  std::uint32_t sequence_ = 0;
};

}  // namespace threadvitals::http
