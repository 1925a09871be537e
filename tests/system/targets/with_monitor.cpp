// Gives a program a Monitor, and prints its port first.
#include <cstdio>

#include <threadvitals/monitor.hpp>

namespace {

const threadvitals::Monitor monitor;
[[maybe_unused]] const int printed = std::printf("%d\n", monitor.port());

}  // namespace
