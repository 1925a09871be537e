#pragma once

#include <sys/types.h>

#include <unordered_map>

#include "observer/source/live/target.hpp"

namespace threadvitals::source {

/// Translates between the thread ids that the observer sees and those that the process itself does,
/// which its pools and locks record. Remembers them from dump to dump.
class ThreadIds {
 public:
  /// Begins a dump: forgets the threads that have gone.
  void begin(const live::Target& target);

  /// 0 if the thread is gone.
  pid_t namespace_id_of(const live::Target& target, pid_t id);

  /// The observer's id of a thread that lives now, even if it began after the dump did; else 0.
  pid_t live_thread_with(const live::Target& target, pid_t namespace_id);

 private:
  std::unordered_map<pid_t, pid_t> inner_;
  std::unordered_map<pid_t, pid_t> outer_;
};

}  // namespace threadvitals::source
