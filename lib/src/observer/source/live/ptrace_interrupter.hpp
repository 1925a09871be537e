#pragma once

#include <pthread.h>

#include <csignal>
#include <mutex>
#include <shared_mutex>

#include "observer/source/live/interrupter.hpp"

namespace threadvitals::live {

/// Ctrl-Z would stop the tracer too, and leave its tracee stopped for as long. Any thread that takes signals
/// holds one of these while it, or a thread that it waits for, may trace.
class StopsDeferred {
 public:
  StopsDeferred() {
    sigset_t stops;
    ::sigemptyset(&stops);
    for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU}) ::sigaddset(&stops, number);
    ::pthread_sigmask(SIG_BLOCK, &stops, &before_);
  }
  StopsDeferred(const StopsDeferred&) = delete;
  StopsDeferred& operator=(const StopsDeferred&) = delete;
  ~StopsDeferred() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// Interrupts threads of another process with ptrace, each only while its own stack is copied.
///
/// No signal is sent, and none of the target's is lost, even if this process is killed midway.
/// A parent of the target gets SIGCHLD, and should wait for it with `__WNOTHREAD`, or else pass
/// over the stops that `waitpid` then reports.
class PtraceInterrupter final : public Interrupter {
 public:
  /// Waits until this process holds no thread of another, and keeps it so. `interrupt` puts off job control
  /// only on its own thread: any other that lets the process stop must hold this meanwhile.
  static std::unique_lock<std::shared_mutex> suspend_all();

  std::string obstacle(const proc::Status& status) override;
  std::vector<Interruption> interrupt(const Order& order) override;
};

}  // namespace threadvitals::live
