#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

namespace threadvitals::proc {

/// Descriptions of sockets by inode.
using SocketTable = std::unordered_map<std::uint64_t, std::string>;

/// `table` is the name of the file in /proc/PID/net: tcp, tcp6, udp, udp6 or unix.
SocketTable parse_socket_table(std::string_view table, std::string_view text);

/// Says what lies behind a process's descriptors, without opening them. Each table of sockets is read
/// once, so make a new one for each dump.
class Resources {
 public:
  /// A path, "pipe:[81]", "tcp 127.0.0.1:41000 -> 127.0.0.1:3306", "tcp 0.0.0.0:80 (listening)",
  /// "unix /run/db.sock". Empty if the descriptor is closed or out of reach.
  std::string describe(pid_t task, int descriptor);

 private:
  std::map<std::string_view, SocketTable> tables_;
};

}  // namespace threadvitals::proc
