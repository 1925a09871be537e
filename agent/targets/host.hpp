#pragma once

#include <map>
#include <memory>
#include <regex>
#include <string>
#include <vector>

#include "observer/source/live/network.hpp"
#include "targets/identity.hpp"
#include "targets/service_names.hpp"

namespace threadvitals::agent {

/// Sorts every visible process into a service, and names the services. For one thread.
///
/// A service is a systemd service or a container. Outside those it is a process that leads its session or
/// listens, with its other descendants.
class Host {
 public:
  struct Member {
    /// It has its service's name; none if that is left out.
    Target target;
    model::Identity identity;
  };

  /// `names` must outlive it. Throws std::invalid_argument if a pattern is no regular expression.
  Host(const std::vector<std::string>& excludes, ServiceNames& names);

  /// The processes that are new, or due for another look since they may have moved: oldest first. Each is
  /// looked at once a minute at least. After the first call, one must live for a few seconds to count.
  std::vector<Member> look(base::Clock::time_point now);

  /// It has ended, so its id may come to mean another before the next look.
  void remove(pid_t pid, base::Clock::time_point now);

 private:
  struct Service {
    std::string name;
    model::Identity identity;
    bool is_left_out = false;
    std::size_t members = 0;
  };
  struct Process {
    base::Clock::time_point next_look;
    /// Of its service; empty if it is in none.
    std::string key;
  };
  struct Sighting {
    pid_t pid = 0;
    proc::Stat stat;
    Placement placement;
    std::string key;
  };

  std::vector<Sighting> due_for_a_look(base::Clock::time_point now);
  /// Its parent must have been sorted first.
  std::string key_of(const Sighting& seen, base::Clock::time_point now);
  bool has_own_listener(pid_t pid, pid_t parent, base::Clock::time_point now);
  void name_services(const std::vector<const Sighting*>& firsts, base::Clock::time_point now);
  bool is_excluded(const std::string& name) const;
  void leave(const std::string& key, base::Clock::time_point now);

  ServiceNames& names_;
  std::vector<std::regex> excludes_;
  /// A unit or container that holds process 1 holds all that is visible, and so tells nothing apart.
  const std::string enclosing_key_ = placement_of(1).key();
  bool has_looked_ = false;
  std::map<pid_t, Process> processes_;
  std::map<std::string, Service> services_;
  live::Networks networks_;
  /// Those that this look has read, so that it reads each once.
  std::vector<std::shared_ptr<live::Network>> networks_in_use_;
};

}  // namespace threadvitals::agent
