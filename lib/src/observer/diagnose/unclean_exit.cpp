
#include "observer/diagnose/findings.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {

std::optional<model::Finding> unclean_exit(const std::vector<model::Pool>& pools, std::optional<int> signal) {
  constexpr std::size_t most_named = 4;
  std::uint64_t running = 0;
  std::uint64_t queued = 0;
  std::string tasks;
  for (const model::Pool& pool : pools) {
    queued += pool.queued;
    for (const model::Worker& worker : pool.workers) {
      if (!worker.task || ++running > most_named) continue;
      tasks += (tasks.empty() ? ": " : ", ") + model::task_text(worker.task->label, worker.task->context) +
               " in pool " + pool.name;
    }
  }
  if (running == 0 && queued == 0) return std::nullopt;
  if (running > most_named) tasks += ", and " + std::to_string(running - most_named) + " more";

  const std::string how =
      signal ? "was killed by " + model::signal_text(*signal) : "ended without calling exit";
  return model::Finding{.kind = model::Kind::unclean_exit,
                        .summary = "The process " + how + " with " + model::count_text(running, "task") +
                                   " running and " + std::to_string(queued) + " queued" + tasks};
}

}  // namespace threadvitals::diagnose
