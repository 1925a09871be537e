// What people write by hand to watch a pool. Hooking should cost at most a third of it.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>

#include <chrono>

#include "cpu_timer.hpp"

namespace threadvitals::bench {

struct PrometheusObjects {
  void count_task() {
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

/// Nanoseconds of CPU for each task, with that many threads sharing the objects.
inline double prometheus_cost(int threads) {
  PrometheusObjects objects;
  // Fewer tasks than a probe gets, so that the runs take about as long.
  return cpu_per_call(tasks_for(threads) / 4, threads, [&] { objects.count_task(); });
}

}  // namespace threadvitals::bench
