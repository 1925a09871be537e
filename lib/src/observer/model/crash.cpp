#include "observer/model/crash.hpp"

#include <cstring>

#include "observer/model/spelling.hpp"

namespace threadvitals::model {

std::string signal_text(int signal) {
  const char* name = ::sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

std::string crash_text(const Crash& crash) {
  std::string text = signal_text(crash.signal);
  if (crash.fault_address) text += " at address " + hex_text(*crash.fault_address);
  if (!crash.sender_pid) return text;
  return text + (*crash.sender_pid == 0 ? " from outside its PID namespace"
                                        : " from pid " + std::to_string(*crash.sender_pid));
}

std::vector<const Thread*> crashed_thread_first(const Snapshot& snapshot) {
  std::vector<const Thread*> threads;
  threads.reserve(snapshot.threads.size());
  for (const Thread& thread : snapshot.threads)
    threads.insert(has_crashed(snapshot, thread) ? threads.begin() : threads.end(), &thread);
  return threads;
}

}  // namespace threadvitals::model
