#include "observer/wording/incident.hpp"

#include "observer/model/spelling.hpp"

namespace threadvitals::wording {

std::string incident_summary(const model::Finding& finding, std::size_t further) {
  if (further == 0) return finding.summary;
  return finding.summary + "; with " + model::count_text(further, "more finding") +
         " of this kind in the same incident";
}

std::string incident_line(const model::Incident& incident, const std::string& file,
                          const std::string& failure) {
  const model::IncidentEntry& entry = incident.entry;
  const std::size_t threads = incident.dump.snapshot.threads.size();
  std::string line = "Incident in " + entry.process + ": [pid " + std::to_string(entry.pid);
  if (entry.process_start_time) line += ", started " + model::time_text(*entry.process_start_time);
  line += "] " + entry.summary + ". ";
  line += threads == 0 ? "A record without stacks" : "A dump of " + model::count_text(threads, "thread");
  line += file.empty() ? " is kept in memory as " + entry.id : " is in " + file;
  return failure.empty() ? line : line + " (" + failure + "; choose another dump directory)";
}

std::string running_tasks(const model::Incident& incident) {
  constexpr std::size_t longest = 4096;
  std::string text;
  const auto add = [&](const model::Pool& pool) {
    for (const model::Worker& worker : pool.workers) {
      if (!worker.task || text.size() > longest) continue;
      const int id = worker.namespace_thread_id;
      text += (text.empty() ? "" : "; ") + pool.name + (id == 0 ? "" : " thread " + std::to_string(id)) +
              ": " + model::task_text(worker.task->label, worker.task->context) + " for " +
              model::duration_text(worker.task->seconds);
      if (text.size() > longest) text += "; and so on";
    }
  };
  if (incident.exhaustion) {
    add(incident.exhaustion->pool);
    return text;
  }
  for (const model::Pool& pool : incident.dump.snapshot.pools) {
    if (incident.entry.pool.empty() || pool.name == incident.entry.pool) add(pool);
  }
  return text;
}

std::string exhaustion_warning(const model::Pool& pool, const std::string& process, int pid) {
  using std::to_string;
  return "Thread pool is EXHAUSTED! Thread Name: " + pool.name + ", Pool Size: " + to_string(pool.threads) +
         " (active: " + to_string(pool.active) + ", core: " + to_string(pool.core_threads) +
         ", max: " + to_string(pool.max_threads) + ", largest: " + to_string(pool.largest) +
         "), Task: " + to_string(pool.submitted) + " (completed: " + to_string(pool.completed) +
         "), Queue: " + to_string(pool.queued) +
         " (capacity: " + (pool.queue_capacity ? to_string(*pool.queue_capacity) : "unbounded") +
         "), State: " + model::spelled(pool.state, model::pool_state_names) + ", Process: " + process +
         " (pid " + to_string(pid) + ')';
}

}  // namespace threadvitals::wording
