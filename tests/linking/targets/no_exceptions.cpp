// Is built with -fno-exceptions, and prints a probe's counts.
#include <pthread.h>

#include <iostream>
#include <thread>
#include <threadvitals/monitor.hpp>
#include <threadvitals/pool_probe.hpp>
namespace tv = threadvitals;

int main() {
  tv::MonitorOptions options;
  options.listen = "";
  options.max_dumps = 0;
  const tv::Monitor monitor(options);
  tv::PoolProbe probe;
  const auto worker = probe.worker();
  const int result = probe.wrap("wrapped", [] { return 42; })();
  probe.task("guarded").fail();
  // No destructor runs in the frames that this leaves.
  std::thread(probe.wrap("fatal", [] { ::pthread_exit(nullptr); })).join();
  const tv::PoolStats stats = probe.stats();
  std::cout << result << " completed " << stats.completed << " failed " << stats.failed << " deaths "
            << stats.worker_deaths << " status " << monitor.handle("/metrics").status << '\n';
}
