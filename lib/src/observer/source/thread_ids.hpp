#pragma once

#include <unordered_map>

#include "observer/source/process_source.hpp"

namespace threadvitals::source {

/// Finds threads by the ids that their process sees, which are what its pools and locks record. It remembers
/// what it has read, so keep it from one look at the process to the next. Not thread-safe.
class ThreadIds {
 public:
  /// Also remembers the pair. 0 if the thread is gone.
  pid_t namespace_id_of(const ProcessSource& source, pid_t id);

  /// The observer's id of a thread that lives now; 0 if there is none. Nothing if that cannot be told just
  /// now.
  std::optional<pid_t> live_thread_with(const ProcessSource& source, pid_t namespace_id);

  /// The observer's id that was last seen with `namespace_id`, without reading anything; 0 if there is none.
  pid_t remembered_id(pid_t namespace_id) const {
    const auto known = observer_ids_.find(namespace_id);
    return known != observer_ids_.end() ? known->second : 0;
  }

  /// Forgets the threads that are not among `threads`, which is in order.
  void keep_only(std::span<const pid_t> threads);

 private:
  std::unordered_map<pid_t, pid_t> namespace_ids_;
  std::unordered_map<pid_t, pid_t> observer_ids_;
};

}  // namespace threadvitals::source
