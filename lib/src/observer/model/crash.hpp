// How the signal that ended a process is shown.
#pragma once

#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::model {

/// "SIGSEGV", or "signal 99".
std::string signal_text(int signal);

/// "SIGSEGV at address 0x10", "SIGABRT from pid 812".
std::string crash_text(const Crash& crash);

inline bool has_crashed(const Snapshot& snapshot, const Thread& thread) {
  return snapshot.crash && snapshot.crash->thread_id == thread.id;
}

/// The thread that took the signal, if there is one, and then the others in order of id.
std::vector<const Thread*> crashed_thread_first(const Snapshot& snapshot);

}  // namespace threadvitals::model
