// CPU time, not wall time, so that a figure means the same with more threads than cores.
#pragma once

#include <algorithm>
#include <ctime>
#include <latch>
#include <thread>
#include <vector>

namespace threadvitals::bench {

/// Enough empty tasks that starting the threads counts for little.
inline constexpr int tasks_for(int threads) { return std::max(1 << 19, threads << 15); }

/// The nanoseconds of CPU that the whole process spends on `work`, for each of its tasks.
template <class Work>
double cpu_per_task(int tasks, Work work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) * 1e9 / CLOCKS_PER_SEC / tasks;
}

/// The same where each thread calls `work` with its share of the tasks.
template <class Work>
double cpu_per_task(int tasks, int threads, Work work) {
  return cpu_per_task(tasks, [&] {
    std::latch ready(threads);
    std::vector<std::jthread> all(threads);
    for (auto& thread : all) thread = std::jthread([&] { ready.arrive_and_wait(), work(tasks / threads); });
  });
}

/// The same for a task that is one call of `step`.
template <class Step>
double cpu_per_call(int tasks, int threads, Step step) {
  return cpu_per_task(tasks, threads, [&](int share) {
    for (int i = 0; i < share; ++i) step();
  });
}

}  // namespace threadvitals::bench
