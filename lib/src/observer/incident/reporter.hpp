#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "observer/base/log.hpp"
#include "observer/history/pool_histories.hpp"
#include "observer/incident/recorder.hpp"

namespace threadvitals::watch {

/// Decides which of a process's events and findings deserve a log line or an incident. Not thread-safe.
class Reporter {
 public:
  Reporter(std::shared_ptr<Process> process, Recorder& recorder, base::Log& log)
      : process_(std::move(process)), recorder_(recorder), log_(log) {}

  /// Call it once a second, with the findings that need stacks. What goes on for long is one incident.
  void report(const std::vector<model::Pool>& pools, std::span<const model::Finding> findings);

  void report(snapshot::PoolSource::Events events);

  /// For a process that has died; nothing happens if it had called exit, or was idle.
  void report_death(std::optional<int> signal);

  /// Logs a sentence about the watching itself, once.
  void note(const std::string& sentence);

 private:
  void log_held_back(std::span<const model::Finding> findings);
  void report_exhaustion(model::Exhaustion exhaustion);
  void report_worker_death(const model::WorkerDeath& death);
  bool admit(model::Kind kind, const std::string& pool);
  Recorder::IncidentRequest occasion(model::Finding finding, model::Time time) const;

  const std::shared_ptr<Process> process_;
  Recorder& recorder_;
  base::Log& log_;
  const model::Time attached_ = std::chrono::system_clock::now();
  history::PoolHistories histories_;
  /// The lasting conditions that have had their incident.
  std::set<std::string> reported_;
  /// Those that wait for theirs, and have had a log line.
  std::set<std::string> held_back_;
  std::set<std::string> notes_;
};

}  // namespace threadvitals::watch
