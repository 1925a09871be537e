#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "observer/source/live/network.hpp"

namespace threadvitals::live {

/// The listeners of one process, and the clients that wait at each. Any thread may call any member.
class Listeners {
 public:
  explicit Listeners(pid_t pid, std::shared_ptr<Networks> networks = std::make_shared<Networks>())
      : pid_(pid), networks_(std::move(networks)) {}

  /// Cheap enough to call each second. `has_run` is false if no thread of it has run since the last call.
  std::vector<model::Listener> poll(base::Clock::time_point now, bool has_run) {
    return read(now, has_run, false);
  }

  /// As of now, for a dump. Those whose clients have waited `limit` seconds have their `sharing_pids`. If it
  /// `may_linger`, it watches for up to that long the clients whose age the kernel does not keep.
  std::vector<model::Listener> read_for_dump(double limit, bool may_linger);

 private:
  std::vector<model::Listener> read(base::Clock::time_point now, bool has_run, bool fresh);

  const pid_t pid_;
  const std::shared_ptr<Networks> networks_;
  std::mutex mutex_;
  std::shared_ptr<Network> network_;
  pid_t task_ = 0;
  std::vector<std::string> names_;
  /// Its own sockets among the listeners of those names.
  std::set<std::uint64_t> inodes_;
  /// The namespace's listeners when the process's descriptors were last searched for them, and when that was.
  std::uint64_t searched_for_ = 0;
  std::optional<base::Clock::time_point> searched_at_;
  /// Only a process that runs can open a listener. Those opened until `known_until_` have been found.
  base::Clock::time_point last_run_;
  base::Clock::time_point known_until_;
};

/// The inodes of the sockets among a process's first few thousand descriptors.
std::set<std::uint64_t> sockets_of(pid_t pid);

bool has_listener(const std::set<std::uint64_t>& sockets, const model::Listener& listener);

}  // namespace threadvitals::live
