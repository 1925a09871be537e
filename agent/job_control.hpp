#pragma once

#include <pthread.h>

#include <csignal>

#include "observer/source/live/ptrace_interrupter.hpp"

namespace threadvitals::agent {

inline bool is_stop_signal(int number) { return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU; }

/// Lets a blocked stop signal have its effect, at a moment when no target is paused for a dump.
inline void stop_with(int number) {
  // Pending before the wait for a dump, so that a SIGCONT meanwhile cancels it.
  ::raise(number);
  const auto no_tracees = live::PtraceInterrupter::suspend_all();
  sigset_t only{};
  ::sigemptyset(&only);
  ::sigaddset(&only, number);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace threadvitals::agent
