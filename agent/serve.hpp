#pragma once

#include "sidecar.hpp"

namespace threadvitals::agent {

/// `threadvitals serve`: watches the selection until it is told to stop. Returns the exit status.
int serve(const SidecarOptions& options);

}  // namespace threadvitals::agent
