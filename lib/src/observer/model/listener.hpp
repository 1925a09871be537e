#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace threadvitals::model {

/// An address that a process listens on, and the clients that wait for it there.
struct Listener {
  struct Queue {
    std::size_t connections = 0;
    /// At least for this long. It is 0 where the kernel keeps no time, and watching has shown none yet.
    double oldest_seconds = 0;
  };

  /// "127.0.0.1:8080", or a socket's path.
  std::string name;
  /// 0 for a Unix socket.
  int port = 0;
  /// Sorted. Sockets can share an address through SO_REUSEPORT.
  std::vector<std::uint64_t> inodes;
  Queue unaccepted;
  /// Accepted, but nothing was ever read from them or sent to them.
  Queue untouched;
  /// With more to read after something that was read. That may be a client's next request, or an upload that
  /// is held back on purpose.
  Queue follow_ups;
  /// Since anything was sent on any connection that is still open; nothing if that is unknown.
  std::optional<double> silent_seconds;
  /// The children that also have it open. It is set only when clients have waited for long.
  std::vector<int> sharing_pids;
  /// Any connection is open, whether it waits or not.
  bool has_clients = false;
  /// Processes share a reading, so this can be seconds ago.
  std::chrono::steady_clock::time_point read_at;

  std::size_t waiting() const {
    return unaccepted.connections + untouched.connections + follow_ups.connections;
  }
  double oldest_seconds() const {
    return std::max({unaccepted.oldest_seconds, untouched.oldest_seconds, follow_ups.oldest_seconds});
  }
  /// Whether a client has waited `limit` seconds, which is no finding yet. A limit of 0 is none.
  bool is_overdue(double limit) const {
    // A server that has answered someone lately may be leaving the rest unread on purpose.
    const double follow_up = std::min(follow_ups.oldest_seconds, silent_seconds.value_or(0));
    return limit > 0 && std::max({unaccepted.oldest_seconds, untouched.oldest_seconds, follow_up}) >= limit;
  }
};

/// A limit that a process has reached.
struct ReachedLimit {
  enum class Kind { descriptors, threads };

  Kind kind = Kind::descriptors;
  std::uint64_t limit = 0;
};

}  // namespace threadvitals::model
