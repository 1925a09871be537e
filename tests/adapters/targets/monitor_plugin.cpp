// Brings the monitor, and a pool with the same name as the C plug-in's.
#include <threadvitals/threadvitals.hpp>

namespace {

std::optional<threadvitals::Monitor> monitor;
std::optional<threadvitals::ThreadPool> pool;

}  // namespace

extern "C" void plugin_start() {
  monitor.emplace();
  pool.emplace(threadvitals::PoolOptions::fixed("orders", 1, 8));
  for (int i = 0; i < 3; ++i) pool->submit([] {}).get();
}

extern "C" void plugin_stop() {
  pool.reset();
  monitor.reset();
}
