#include "serve.hpp"

#include <csignal>

#include "exit_status.hpp"
#include "signal_queue.hpp"

namespace threadvitals::agent {

int serve(const SidecarOptions& options) {
  // Blocked signals also reach a container's first process, which the default action spares.
  sigset_t stopping{};
  ::sigemptyset(&stopping);
  ::sigaddset(&stopping, SIGINT);
  ::sigaddset(&stopping, SIGTERM);
  const SignalQueue signals(stopping);

  Sidecar sidecar(options);
  sidecar.start();
  do {
    sidecar.follower().wait(signals.descriptor());
    sidecar.follower().update();
  } while (!signals.take());
  return exit_success;
}

}  // namespace threadvitals::agent
