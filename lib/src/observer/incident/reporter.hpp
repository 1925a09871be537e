#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "observer/base/log.hpp"
#include "observer/incident/recorder.hpp"

namespace threadvitals::incident {

/// Decides which of a process's events and findings deserve a log line or an incident. Not thread-safe.
class Reporter {
 public:
  Reporter(std::shared_ptr<Subject> process, Recorder& recorder, base::Log& log)
      : process_(std::make_shared<TrackedProcess>(std::move(process))), recorder_(recorder), log_(log) {}

  /// Call it once a second, with every finding that holds, of any kind. A finding that lasts is one incident.
  /// The incidents of one call share a capture.
  void report(std::span<const model::Pool> pools, std::span<const model::Finding> findings,
              model::PoolEvents events = {});

  /// For the events that come between two such calls.
  void report(model::PoolEvents events);

  /// For a process that has died without calling exit. Nothing happens if it was idle.
  void report_death(std::optional<int> signal);

  /// Logs a sentence about the watching itself, once.
  void note(const std::string& sentence);

 private:
  void log_held_back(const model::Finding& finding);
  void add_events(model::PoolEvents events, std::list<IncidentRequest>& requests);
  bool admit(model::Kind kind, const std::string& pool);
  IncidentRequest request_for(model::Finding finding, model::Time time) const;
  ProcessRecord& record() const { return process_->subject->record(); }

  const std::shared_ptr<TrackedProcess> process_;
  Recorder& recorder_;
  base::Log& log_;
  const model::Time attached_ = std::chrono::system_clock::now();
  std::set<std::string> notes_;
};

}  // namespace threadvitals::incident
