#pragma once

#include <vector>

#include "observer/http/message.hpp"
#include "observer/watch/observer.hpp"

namespace threadvitals::http {

/// Every page of a Monitor or of the agent. The observer must outlive the server that gets them.
std::vector<Route> routes_of(watch::Observer& observer);

}  // namespace threadvitals::http
