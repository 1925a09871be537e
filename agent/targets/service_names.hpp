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

/// Gives each target its name: NAME, NAME-2 and so on. A name stays listed when its process ends, and goes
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
    /// Its parent is watched too, as a pre-fork server's master is.
    bool is_worker = false;
    /// It ran before the agent did.
    bool was_there = false;
    std::optional<std::size_t> pid_file;
  };
  std::string take(const Target& target, Arrival arrival, base::Clock::time_point now);
  /// Its process has ended.
  void release(const std::string& name, base::Clock::time_point now);
  void erase(const std::string& name) { instances_.erase(name); }

  /// Takes out the names that are not to be listed any more, and returns them.
  std::vector<std::string> expire(base::Clock::time_point now);

 private:
  struct Instance {
    /// The name without its number; empty for a stand-in.
    std::string base;
    std::vector<std::size_t> pid_files;
    /// Hashes of the words that it was started with, in order.
    std::vector<std::uint32_t> traits;
    bool runs = false;
    bool is_worker = false;
    /// It is listed as down for as long as it is absent, which is what an alert looks for.
    bool lasts = false;
    /// It will last once it has run for a while.
    bool may_last = false;
    /// Since when it has run, or been absent.
    base::Clock::time_point since;
  };

  std::string unused_name(const std::string& base) const;
  std::string best_name(const Instance& arrived, const Arrival& arrival) const;

  std::map<std::string, Instance> instances_;
};

}  // namespace threadvitals::agent
