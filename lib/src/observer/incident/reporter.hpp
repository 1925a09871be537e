#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "observer/incident/recorder.hpp"

namespace threadvitals::incident {

/// Turns a service's findings and events into log lines and requests for incidents. Not thread-safe.
class Reporter {
 public:
  Reporter(ProcessRecord& record, Recorder& recorder, base::Log& log)
      : record_(record), recorder_(recorder), log_(log) {}

  /// Takes all that holds in the service after a look at that process, and the process's events.
  void follow(const std::shared_ptr<Subject>& process, std::span<const model::HeldFinding> holding,
              model::PoolEvents events, base::Clock::time_point now = base::Clock::now());
  void report(const std::shared_ptr<Subject>& process, model::PoolEvents events);
  /// For a process that has died without calling exit. Nothing happens if it was idle.
  void report_death(const std::shared_ptr<Subject>& process, std::optional<int> signal);
  /// Logs a sentence about the watching itself, once.
  void note(const std::string& sentence);

 private:
  /// Logs the events, and returns the requests for their incidents.
  Requests log_events(const Subject& process, model::PoolEvents events);
  void record(const std::shared_ptr<Subject>& process, Requests requests);
  void log(base::LogLevel level, const model::Finding& finding, const char* more = "");

  ProcessRecord& record_;
  Recorder& recorder_;
  base::Log& log_;
  /// For the lines about what gets no incident of its own.
  RateLimit line_limit_{std::chrono::minutes(1), 10};
  std::set<std::string> notes_;
};

}  // namespace threadvitals::incident
