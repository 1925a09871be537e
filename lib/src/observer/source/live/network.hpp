#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "observer/base/clock.hpp"
#include "observer/model/listener.hpp"
#include "observer/source/live/socket_diagnostics.hpp"

namespace threadvitals::live {

/// The listeners of one network namespace, and the clients that wait at each. The kernel passes over all its
/// sockets for any question, so the processes of a namespace share one reading. Any thread may call any
/// member.
class Network {
 public:
  struct Reading {
    base::Clock::time_point time;
    /// By name. Clients are counted only for the listeners that have been asked for.
    std::map<std::string, model::Listener> listeners;
    /// The inodes of the listeners that have a connection to accept.
    std::set<std::uint64_t> with_accept_queue;
    /// It changes when a listener is opened or closed.
    std::uint64_t sum_of_inodes = 0;
  };

  explicit Network(pid_t task) : diagnostics_(task) {}

  /// Unless it must be `fresh`, a reading may be a second old, or up to four where one costs much.
  /// `task` is any that is in the namespace.
  std::shared_ptr<const Reading> read(pid_t task, const std::vector<std::string>& wanted,
                                      base::Clock::time_point now, bool fresh);

 private:
  /// A connection that has not been accepted, by its listener and its client.
  using Arrivals = std::map<std::pair<std::string, std::string>, base::Clock::time_point>;

  void count_clients(pid_t task, const std::vector<SocketReport>& sockets, Reading& reading);

  std::mutex mutex_;
  SocketDiagnostics diagnostics_;
  std::set<std::string> wanted_;
  /// When each was first seen, where the kernel keeps no time.
  Arrivals arrivals_;
  std::shared_ptr<const Reading> latest_;
  base::Clock::time_point stale_at_;
};

/// One `Network` for each namespace, for as long as it is in use. Any thread may call it.
class Networks {
 public:
  /// Null if the task's namespace may not be known.
  std::shared_ptr<Network> of(pid_t task);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Network>> by_namespace_;
};

}  // namespace threadvitals::live
