// Pipes, FIFOs, and sockets whose other end is on this machine.

#include <algorithm>

#include "observer/model/wait_graph.hpp"
#include "observer/waits/process_wait.hpp"
#include "observer/waits/system_call_wait.hpp"

namespace threadvitals::waits {
namespace {

bool is_terminal(const model::Resource& file) {
  return file.name.starts_with("/dev/tty") || file.name.starts_with("/dev/pts/");
}

/// A pipeline goes at the pace of its last stage. If that is a pager, it waits for a person, and is not
/// stuck.
void follow_pipeline(const Scene& scene, model::Wait& wait) {
  constexpr std::size_t most_stages = 8;
  std::vector<int>& stages = wait.reader_pids;
  for (std::size_t i = 0; i < std::min(stages.size(), most_stages); ++i) {
    const auto stage = stages[i] != scene.source.pid() ? scene.source.open_other(stages[i]) : nullptr;
    const auto call = stage ? stage->system_call(stages[i]) : std::nullopt;
    if (!call || call->running) continue;
    model::Wait its = wait_in(*call, model::KernelState::sleeping);
    if (its.kind != model::WaitKind::io) continue;
    name_subject(*call, {.source = *stage, .modules = scene.modules, .ids = scene.ids, .runtime = {}}, its);
    if (!its.writing) {
      if (is_terminal(its.resource) || std::ranges::any_of(its.resource.members, is_terminal))
        wait.seconds_since_progress = 0;
    } else if (its.descriptor && its.resource.kind == model::Resource::Kind::pipe) {
      for (const pid_t next : stage->kernel()->other_end(*its.descriptor, true, true).pids) {
        if (std::ranges::count(stages, next) == 0) stages.push_back(next);
      }
    }
  }
}

/// Many a loop polls a connection to a bus all its life, so one is followed only while there is work to do.
std::optional<source::Processes> read_polled_server(const ProcessWait& waiting) {
  const model::Resource* connection = model::awaited_connection(waiting.thread);
  const bool has_work = waiting.scene.clients_wait || waiting.thread.task.has_value();
  if (connection == nullptr || !connection->outbound || !has_work || !waiting.search_widely)
    return std::nullopt;
  return source::Processes{waiting.kernel.other_end(connection->descriptor, false, true).pids};
}

}  // namespace

std::optional<source::Processes> read_other_end(const ProcessWait& waiting) {
  model::Wait& wait = waiting.wait;
  if (wait.kind != model::WaitKind::io) return std::nullopt;
  if (!wait.descriptor) return read_polled_server(waiting);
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
  if (wait.writing) wait.reader_pids = peers.pids;
  if (wait.writing && is_pipe && widely) {
    // Many threads may write to one pipe.
    const auto [first, is_new] = waiting.scene.pipe_writers.try_emplace(wait.resource.inode, &wait);
    if (is_new) follow_pipeline(waiting.scene, wait);
    wait.reader_pids = first->second->reader_pids;
    wait.seconds_since_progress = first->second->seconds_since_progress;
  }
  // A socket may have a time limit that does not show. A signal handler may write to its own process's pipe.
  if (!is_pipe || (!wait.writing && std::ranges::count(peers.pids, waiting.scene.source.pid()) > 0)) {
    peers.complete = false;
  }
  return peers;
}

}  // namespace threadvitals::waits
