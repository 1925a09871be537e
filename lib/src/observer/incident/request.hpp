// The values that pass from the reporter to the recorder, and on to the writer.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "observer/base/clock.hpp"
#include "observer/incident/reported_findings.hpp"
#include "observer/incident/subject.hpp"
#include "observer/model/incident.hpp"

namespace threadvitals::incident {

/// A process, with what its incidents need to remember of it. Any thread may use any member.
struct TrackedProcess {
  explicit TrackedProcess(std::shared_ptr<Subject> process)
      : subject(std::move(process)), reported(subject->record().incident_limit) {}

  const std::shared_ptr<Subject> subject;
  ReportedFindings reported;
};

/// Something that deserves an incident.
struct IncidentRequest {
  /// When it happened.
  model::Time time;
  /// As far as it is known before the stacks are taken.
  model::Finding finding;
  std::optional<model::Exhaustion> exhaustion;
  /// It happened before the process was attached, so an earlier observer may have recorded it.
  bool predates_watch = false;
  base::Clock::time_point requested_at = base::Clock::now();
};

}  // namespace threadvitals::incident
