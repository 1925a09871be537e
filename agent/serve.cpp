#include "serve.hpp"

#include <csignal>

#include "exit_status.hpp"
#include "job_control.hpp"
#include "signal_queue.hpp"

namespace threadvitals::agent {

int serve(const SidecarOptions& options) {
  // Blocked signals also reach a container's first process, which the default action spares.
  sigset_t taken{};
  ::sigemptyset(&taken);
  for (const int number : {SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU}) ::sigaddset(&taken, number);
  const SignalQueue signals(taken);

  Sidecar sidecar(options);
  sidecar.start();
  for (;;) {
    sidecar.follower().wait(signals.descriptor());
    sidecar.follower().update();
    while (const auto signal = signals.take()) {
      const int number = static_cast<int>(signal->ssi_signo);
      if (!is_stop_signal(number)) return exit_success;
      stop_with(number);
    }
  }
}

}  // namespace threadvitals::agent
