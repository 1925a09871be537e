#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observer/model/resource.hpp"
#include "observer/source/live/socket_diagnostics.hpp"

namespace threadvitals::live {

/// The sockets of a process's network namespace. Each table is read once, so make a new one for each dump.
class Sockets {
 public:
  explicit Sockets(pid_t task) : task_(task) {}

  /// `link` is the socket's path in /proc/PID/fd.
  model::Resource describe(const std::string& link, std::uint64_t inode);
  /// The inode of the socket at the other end; 0 if that is not in this namespace.
  std::uint64_t peer_of(const std::string& link, std::uint64_t inode);
  /// The inodes of the first few connections that have been accepted from a listener.
  std::vector<std::uint64_t> accepted_from(model::Resource::Kind kind, std::uint64_t listener);
  /// Whether one that was asked for may be in the part of its table that was not read.
  bool has_missed_any() const { return has_missed_any_; }

 private:
  struct Entry {
    std::uint64_t inode = 0;
    proc::Endpoint local;
    proc::Endpoint remote;
    std::uint8_t state = 0;
    /// For a listener, connections that it has not accepted.
    bool has_unread = false;
  };

  struct Table {
    /// In order of inode.
    std::vector<Entry> entries;
    std::map<std::uint64_t, std::string> paths;
    /// By their own port.
    std::multimap<std::uint16_t, Entry> listeners;
    /// The connections that have not been accepted or have unread input, by their client's port.
    std::multimap<std::uint16_t, Entry> unread;
    bool is_whole = true;

    const Entry* find(std::uint64_t inode) const;
    std::string path_of(std::uint64_t inode) const;
    std::uint64_t listener_awaited_by(const Entry& client) const;
  };

  const Table& table(model::Resource::Kind kind);
  SocketDiagnostics& diagnostics();
  std::uint64_t unix_listener_awaited_by(std::uint64_t client);

  const pid_t task_;
  std::map<model::Resource::Kind, Table> tables_;
  /// The inode of each Unix client that has not been accepted, and that of its listener.
  std::optional<std::map<std::uint64_t, std::uint64_t>> unix_clients_;
  bool has_missed_any_ = false;
  std::optional<SocketDiagnostics> diagnostics_;
};

}  // namespace threadvitals::live
