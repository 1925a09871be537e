#pragma once

#include <vector>

#include "observer/http/message.hpp"
#include "observer/watch/observer.hpp"

namespace threadvitals::http {

/// /history, /debug/fgprof and /debug/pprof/mutex. The observer must outlive them.
std::vector<Route> history_routes(watch::Observer& observer);

}  // namespace threadvitals::http
