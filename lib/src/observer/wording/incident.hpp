// What the log says of incidents.
#pragma once

#include <string>

#include "observer/model/incident.hpp"

namespace threadvitals::wording {

/// `further` findings of the same kind share the incident.
std::string incident_summary(const model::Finding& finding, std::size_t further);

/// `file` is empty if the incident is only in memory, and `failure` then says why, if it was to be written.
std::string incident_line(const model::Incident& incident, const std::string& file,
                          const std::string& failure);

/// What each worker was doing, for a log line that has to do without the file.
std::string running_tasks(const model::Incident& incident);

/// Starts as Dubbo's does, so that alerts on that line go on working.
std::string exhaustion_warning(const model::Pool& pool, const std::string& process, int pid);

}  // namespace threadvitals::wording
