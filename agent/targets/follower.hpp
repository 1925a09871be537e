#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "observer/watch/observer.hpp"
#include "targets/host.hpp"
#include "targets/name_file.hpp"
#include "targets/process_handle.hpp"
#include "targets/selection.hpp"
#include "targets/service_names.hpp"

namespace threadvitals::agent {

/// Raises the limit on descriptors as far as it may, since that limits how many processes are followed.
void take_all_descriptors();

/// Keeps an observer attached to the selected processes as they start and end. For one thread.
class Follower {
 public:
  /// Throws std::runtime_error if a PID is not that of a live process. The names of instances are kept in
  /// `directory`, if there is one.
  Follower(const Selection& selection, watch::Observer& observer, base::Log& log,
           const std::filesystem::path& directory = {});

  /// Watches one more, outside the selection.
  void add(const Target& target) { add_target(target, {}, base::Clock::now()); }

  /// Catches up with what has started and ended. Trouble is logged, never thrown.
  void update(base::Clock::time_point now = base::Clock::now());

  /// Sleeps until an update is due, or `descriptor` is readable.
  void wait(int descriptor) const;

 private:
  struct Followed {
    Target target;
    ProcessHandle handle;
    std::string service;
    bool is_descendant = false;
    pid_t session = 0;
    base::Clock::time_point since;
  };

  void search(base::Clock::time_point now);
  void follow_pid_file(std::size_t file, const std::map<std::size_t, Target>& all,
                       base::Clock::time_point now);
  void search_host(base::Clock::time_point now);
  void follow_member(const Host::Member& member, base::Clock::time_point now);
  void replace_lost_targets(base::Clock::time_point now);
  void make_room_for_target(base::Clock::time_point now);
  /// If there is none, the process is counted as unwatched.
  bool has_room(const Target& target);
  void attach(Followed followed);
  void add_target(const Target& target, ServiceNames::Arrival arrival, base::Clock::time_point now);
  void add_descendant(const Target& target, const std::string& service);
  void release(pid_t pid, watch::Ending ending, base::Clock::time_point now);
  void release_ended(base::Clock::time_point now);
  void release_daemons_of(const Followed& launcher, base::Clock::time_point now);
  void forget(const std::string& service, base::Clock::time_point now);

  watch::Observer& observer_;
  base::Log& log_;
  const bool with_children_;
  TargetFinder finder_;
  ServiceNames names_;
  NameFile name_file_;
  std::optional<Host> host_;
  std::map<pid_t, Followed> followed_;
  /// An epoll set of their handles, and those whose handles have no descriptor.
  base::Descriptor ends_;
  std::set<pid_t> without_descriptor_;
  /// The services that have a target, and those of `host_` whose target has ended since the last search.
  std::set<std::string> with_target_;
  std::set<std::string> lost_targets_;
  std::set<pid_t> unwatched_;
  std::set<std::string> logged_absences_;
  bool warned_of_limit_ = false;
  bool has_searched_ = false;
  base::Clock::time_point next_search_;
};

}  // namespace threadvitals::agent
