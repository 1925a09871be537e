#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "observer/base/descriptor.hpp"
#include "observer/model/resource.hpp"

namespace threadvitals::proc {

struct Socket {
  /// "127.0.0.1:41000", or the path of a Unix socket. Empty if it has no such address.
  std::string local;
  std::string remote;
  bool listening = false;

  bool operator==(const Socket&) const = default;
};

/// By inode.
using SocketTable = std::unordered_map<std::uint64_t, Socket>;

/// "127.0.0.1:3306" or "[::1]:3306", given the address as the kernel keeps it.
std::string endpoint_text(std::array<std::uint32_t, 4> words, bool is_ipv6, unsigned port);
/// The same, given a table's "0100007F:0CEA".
std::string endpoint_of(std::string_view text);

/// `table` is the name of the file in /proc/PID/net: tcp, tcp6, udp, udp6 or unix.
SocketTable parse_socket_table(std::string_view table, std::string_view text);

/// The sockets of a process's network namespace. Each table is read once, so make a new one for each dump.
class Sockets {
 public:
  explicit Sockets(pid_t task) : task_(task) {}

  /// `link` is the socket's path in /proc/PID/fd.
  model::Resource describe(const std::string& link, std::uint64_t inode);
  /// The inode of the socket at the other end; 0 if that is not in this namespace.
  std::uint64_t peer_of(const std::string& link, std::uint64_t inode);
  /// Whether one that was asked for may be in the part of its table that was not read.
  bool has_missed_any() const { return has_missed_any_; }

 private:
  const SocketTable& table(std::string_view name);
  const Socket* find(std::string_view name, std::uint64_t inode);
  bool is_listened_on(const std::string& endpoint);
  std::uint64_t unix_peer_of(std::uint64_t inode);

  const pid_t task_;
  std::map<std::string_view, SocketTable> tables_;
  std::set<std::string_view> cut_tables_;
  bool has_missed_any_ = false;
  /// By the local and the remote address, which lie in `tables_`.
  std::map<std::pair<std::string_view, std::string_view>, std::uint64_t> tcp_inodes_;
  std::optional<std::set<std::string>> listening_ports_;
  base::Descriptor diagnostics_;
};

}  // namespace threadvitals::proc
