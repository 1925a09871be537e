#pragma once

#include <atomic>

#include "support/gate.hpp"

namespace threadvitals::test {

/// If it is set, this program's next fdatasync waits at that gate.
extern std::atomic<Gate*> hung_disk;

}  // namespace threadvitals::test
