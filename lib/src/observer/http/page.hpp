#pragma once

#include <vector>

#include "observer/http/message.hpp"
#include "observer/watch/observer.hpp"

namespace threadvitals::http {

/// The live page at `/`, and under `/page/` its files and the status that it polls. What is under `/page/`
/// is no public interface. The observer must outlive the routes.
std::vector<Route> page_routes(watch::Observer& observer);

}  // namespace threadvitals::http
