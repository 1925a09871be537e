#include <threadvitals/monitor.hpp>

namespace {

/// Its address and its folder come from the environment.
const threadvitals::Monitor monitor;

}  // namespace
