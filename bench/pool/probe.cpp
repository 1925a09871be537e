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
#include "pace.hpp"

namespace {

namespace tv = threadvitals;
using tv::bench::Pace;

/// CPU time per call, in nanoseconds, with that many threads calling at once.
template <class Step>
std::function<double()> cost(Pace pace, int threads, Step step) {
  return [=] {
    const int calls = tv::bench::tasks_for(threads) / threads;
    const std::clock_t start = std::clock();
    std::vector<std::jthread> running(threads);
    for (std::jthread& thread : running) {
      thread = std::jthread([&] {
        tv::bench::at_pace(pace, calls, [&](int count) {
          for (int i = 0; i < count; ++i) step();
        });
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

void print_table(Pace pace, const char* title) {
  tv::PoolProbe probe;
  ByHand by_hand;
  std::printf("Nanoseconds of CPU a task, %s\n\n", title);
  std::puts("| Threads | wrap | wrap with a label | task guard | prometheus-cpp | wrap to prometheus-cpp |");
  std::puts("|---|---|---|---|---|---|");
  for (const int threads : {1, 2, 16}) {
    const auto costs =
        tv::bench::interleaved({cost(pace, threads, [] {}), cost(pace, threads, [&] { probe.wrap([] {})(); }),
                                cost(pace, threads, [&] { probe.wrap("price cart", [] {})(); }),
                                cost(pace, threads, [&] { const auto running = probe.task("price cart"); }),
                                cost(pace, threads, [&] { by_hand(); })},
                               tv::bench::short_rounds);
    const auto added = [&](std::size_t column) { return costs[column] - costs[0]; };
    std::printf("| %d | %.0f | %.0f | %.0f | %.0f | %.2f |\n", threads, added(1), added(2), added(3),
                added(4), added(1) / added(4));
  }
}

}  // namespace

int main() {
  print_table(Pace::unbroken, "in an unbroken stream, where timings are sampled");
  std::puts("");
  print_table(Pace::broken, "with every task timed");
}
