#pragma once

#include <memory>

#include "observer/incident/subject.hpp"
#include "observer/watch/process.hpp"

namespace threadvitals::watch {

/// A live process as the subject of incidents. Call it while the process lives, since it reads its start
/// time.
std::shared_ptr<incident::Subject> incident_subject(std::shared_ptr<Process> process);

}  // namespace threadvitals::watch
