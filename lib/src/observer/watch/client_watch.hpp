#pragma once

#include <vector>

#include "observer/watch/process.hpp"

namespace threadvitals::watch {

/// Looks for clients that wait with nobody free to serve them. It takes a dump only while some have waited
/// for long. Not thread-safe.
class ClientWatch {
 public:
  explicit ClientWatch(Process& process) : process_(process) {}

  /// Call it once a second. Sets the result's listeners, and adds the findings that hold.
  void look(Process::ScanResult& result, bool has_run, base::Clock::time_point now);

 private:
  /// Whether a watched parent has the listener too, and so tells of all its workers at once.
  bool is_left_to_parent(const model::Listener& listener) const;
  /// Whether it only holds the listener for another watched program, which tells of its own clients.
  bool is_left_to_child(const model::Snapshot& snapshot, const std::string& name) const;

  Process& process_;
  std::vector<model::Finding> findings_;
  base::Clock::time_point next_dump_;
  /// The dumps in a row that have found somebody free.
  int dumps_without_finding_ = 0;
};

}  // namespace threadvitals::watch
