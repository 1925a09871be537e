// What a probe adds to a task, beside the prometheus-cpp objects that people write by hand.
#include <cstdio>

#include <threadvitals/pool_probe.hpp>

#include "cpu_timer.hpp"
#include "interleaved.hpp"
#include "prometheus_objects.hpp"

int main() {
  using namespace threadvitals::bench;
  threadvitals::PoolProbe probe;
  std::puts("Nanoseconds of CPU a task. The goal for the ratio is at most 0.33.\n");
  std::puts("| Threads | wrap | wrap with a label | task guard | prometheus-cpp | wrap to prometheus-cpp |");
  std::puts("|---|---|---|---|---|---|");
  for (const int threads : {1, 2, 16}) {
    const auto cost = [threads](auto step) {
      return [=] { return cpu_per_call(tasks_for(threads), threads, step); };
    };
    const auto costs =
        interleaved({cost([&] { probe.wrap([] {})(); }), cost([&] { probe.wrap("price cart", [] {})(); }),
                     cost([&] { const auto running = probe.task("price cart"); }),
                     [threads] { return prometheus_cost(threads); }},
                    short_rounds);
    std::printf("| %d | %.0f | %.0f | %.0f | %.0f | %.2f |\n", threads, costs[0], costs[1], costs[2],
                costs[3], costs[0] / costs[3]);
  }
}
