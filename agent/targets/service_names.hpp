#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "observer/base/clock.hpp"
#include "targets/process.hpp"

namespace threadvitals::agent {

/// What tells the instances of a program apart: hashes of the words that each was started with, in order.
struct Traits {
  std::vector<std::uint32_t> arguments;
  /// Its environment, folder and cgroup, which count only between equal arguments.
  std::vector<std::uint32_t> surroundings;

  bool operator==(const Traits&) const = default;
};

/// It reads the process's memory, and so may block.
Traits traits_of(pid_t pid);

/// Gives each service its name: NAME, NAME-2 and so on. A name stays listed when its process ends, and goes
/// back to the same instance: the one in the same PID file, or else the one that was started most alike.
class ServiceNames {
 public:
  /// Lists a name that is down until a process of that name comes.
  void expect(const std::string& name);
  /// Returns the name that is listed for a PID file until it first names a process.
  std::string expect_pid_file(std::size_t file, const std::string& stem);

  /// The name that a PID file's process has or had, or that stands in for it; empty if there is none.
  std::string of_pid_file(std::size_t file) const;
  bool is_stand_in(const std::string& name) const {
    return instances_.contains(name) && instances_.at(name).base.empty();
  }
  /// Makes a listed name that of the file's processes from now on. An empty one leaves it with none.
  void bind_pid_file(std::size_t file, const std::string& name);

  struct Arrival {
    /// The name without a number.
    std::string base;
    Traits traits;
    Target::Origin origin = Target::Origin::given;
    /// The unit or container that `base` is from. A name never passes from one to another, or to a program.
    std::string place;
    /// Its parent is watched too, as a pre-fork server's master is.
    bool is_worker = false;
    /// It ran before the agent did.
    bool was_there = false;
    std::optional<std::size_t> pid_file;
  };
  /// Whether an absent instance had the same arguments.
  bool remembers(const Arrival& arrival) const;
  std::string take(Arrival arrival, base::Clock::time_point now);
  /// The target of a machine's service has crashed.
  void note_crash(const std::string& name, base::Clock::time_point now);
  /// After the first search. If only later instances run, the first was retired, and is not waited for.
  void excuse_retired(base::Clock::time_point now);
  /// It has ended.
  void release(const std::string& name, base::Clock::time_point now);
  void erase(const std::string& name) { instances_.erase(name); }

  /// Returns the names that are not to be listed any more.
  std::vector<std::string> expire(base::Clock::time_point now);

  /// What the next agent needs to give each instance the same name; nothing if that has not changed.
  std::optional<std::string> take_memory();
  /// Before all else. What is not such a text is ignored.
  void recall(const std::string& memory);

 private:
  struct Instance {
    /// The name without its number; empty for a stand-in.
    std::string base;
    std::string place;
    std::vector<std::size_t> pid_files;
    Traits traits;
    Target::Origin origin = Target::Origin::given;
    bool runs = false;
    bool is_worker = false;
    /// If not, it is only remembered.
    bool is_listed = true;
    /// It is listed as down for as long as it is absent, which is what an alert looks for.
    bool lasts = false;
    std::optional<base::Clock::time_point> crashed;
    /// Since when it has run, or been absent.
    base::Clock::time_point since;
    /// For how long it is listed once it is absent, unless it lasts.
    base::Clock::duration grace{};
  };

  static bool may_take(const Instance& instance, const Arrival& arrival);
  static bool is_worth_remembering(const std::string& name, const Instance& instance);
  std::string unused_name(const std::string& base) const;
  std::string best_name(const Arrival& arrival) const;

  std::map<std::string, Instance> instances_;
  bool has_changed_ = false;
};

}  // namespace threadvitals::agent
