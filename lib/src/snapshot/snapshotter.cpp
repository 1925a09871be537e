#include "snapshot/snapshotter.hpp"

#include <stdexcept>

#include "proc/file.hpp"
#include "proc/task.hpp"

namespace threadvitals::snapshot {

struct Snapshotter::State {
  SnapshotterOptions options;
};

Snapshotter::Snapshotter(SnapshotterOptions options) : state_(std::make_unique<State>()) {
  state_->options = std::move(options);
}

Snapshotter::~Snapshotter() = default;

model::Snapshot Snapshotter::take(const Request&, std::vector<model::Pool> pools) {
  const pid_t pid = state_->options.pid;
  const auto ids = proc::list_numbers(proc::path_of(pid, "task"));
  if (!ids) throw std::runtime_error("there is no process " + std::to_string(pid));
  model::Snapshot snapshot{.time = std::chrono::system_clock::now(), .pid = pid, .pools = std::move(pools)};
  for (const int id : *ids) {
    const auto stat = proc::parse_stat(proc::read_record(proc::path_of(id, "stat")).value_or(""));
    if (!stat) continue;
    snapshot.threads.push_back({.id = id,
                                .namespace_id = id,
                                .name = stat->name,
                                .kernel_state = stat->state,
                                .stack_problem = "this build takes no stacks"});
  }
  return snapshot;
}

}  // namespace threadvitals::snapshot
