// What a probe adds to a task, beside the prometheus-cpp objects that people write by hand.
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <thread>
#include <vector>

#include <threadvitals/pool_probe.hpp>

#include "interleaved.hpp"

namespace {

namespace tv = threadvitals;

/// CPU time per call, in nanoseconds, with that many threads calling at once.
template <class Step>
std::function<double()> cost(int threads, Step step) {
  return [=] {
    const int calls = 1'000'000 / threads;
    const std::clock_t start = std::clock();
    std::vector<std::jthread> running(threads);
    for (std::jthread& thread : running) {
      thread = std::jthread([&] {
        for (int i = 0; i < calls; ++i) step();
      });
    }
    running.clear();
    return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC * 1e9 / (calls * threads);
  };
}

struct ByHand {
  void operator()() {
    using Clock = std::chrono::steady_clock;
    const auto queued = Clock::now();
    const auto started = Clock::now();
    active.Increment();
    wait.Observe(std::chrono::duration<double>(started - queued).count());
    run.Observe(std::chrono::duration<double>(Clock::now() - started).count());
    active.Decrement();
    completed.Increment();
  }

  const prometheus::Histogram::BucketBoundaries bounds{1e-5, 2.5e-5, 5e-5,  1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3,
                                                       5e-3, 0.01,   0.025, 0.05, 0.1,    0.25, 0.5,  1,
                                                       2.5,  5,      10,    25,   50,     100};
  prometheus::Counter completed;
  prometheus::Gauge active;
  prometheus::Histogram wait{bounds};
  prometheus::Histogram run{bounds};
};

}  // namespace

int main() {
  tv::PoolProbe probe;
  ByHand by_hand;
  std::puts("Nanoseconds of CPU a task\n");
  std::puts("| Threads | wrap | wrap with a label | task guard | prometheus-cpp | wrap to prometheus-cpp |");
  std::puts("|---|---|---|---|---|---|");
  for (const int threads : {1, 2, 16}) {
    const auto costs =
        tv::bench::interleaved({cost(threads, [&] { probe.wrap([] {})(); }),
                                cost(threads, [&] { probe.wrap("price cart", [] {})(); }),
                                cost(threads, [&] { const auto running = probe.task("price cart"); }),
                                cost(threads, [&] { by_hand(); })},
                               tv::bench::short_rounds);
    std::printf("| %d | %.0f | %.0f | %.0f | %.0f | %.2f |\n", threads, costs[0], costs[1], costs[2],
                costs[3], costs[0] / costs[3]);
  }
}
