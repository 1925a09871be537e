// Pipes, FIFOs, and sockets whose other end is on this machine.

#include <algorithm>

#include "observer/waits/process_wait.hpp"

namespace threadvitals::waits {

std::optional<source::Processes> read_other_end(const ProcessWait& waiting) {
  const model::Wait& wait = waiting.wait;
  if (wait.kind != model::WaitKind::io || !wait.descriptor) return std::nullopt;
  const bool is_pipe = wait.resource.kind == model::Resource::Kind::pipe;
  if (!is_pipe && !wait.resource.is_socket()) return std::nullopt;

  // Most readers only wait for their next request, and one of a pipe may wait for a child's output.
  const bool expects_something = wait.writing || wait.resource.outbound || waiting.thread.task.has_value();
  const bool widely = expects_something && waiting.search_widely;
  if (!widely && !is_pipe) return std::nullopt;
  source::Processes peers = waiting.kernel.other_end(*wait.descriptor, wait.writing, widely);
  if (!widely && waiting.search_widely && !peers.pids.empty()) {
    peers = waiting.kernel.other_end(*wait.descriptor, wait.writing, true);
  }
  // A socket may have a time limit that does not show. A signal handler may write to its own process's pipe.
  if (!is_pipe || (!wait.writing && std::ranges::count(peers.pids, waiting.scene.source.pid()) > 0)) {
    peers.complete = false;
  }
  return peers;
}

}  // namespace threadvitals::waits
