// Starts a Monitor and takes a dump as it is loaded, and so while its thread holds the loader's lock.
#include <threadvitals/monitor.hpp>

namespace {

const threadvitals::Monitor monitor;
const threadvitals::Dump dump = threadvitals::dump_threads();

}  // namespace
