// CPU time, not wall time, so that a figure means the same with more threads than cores.
#pragma once

#include <cstdio>
#include <ctime>
#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "interleaved.hpp"

namespace threadvitals::bench {

inline constexpr int thread_counts[] = {1, 2, 4, 8, 32};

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

inline void print_heading(const char* title) {
  std::printf("%s\n\n| Threads |", title);
  for (const int threads : thread_counts) std::printf(" %d |", threads);
  std::printf("\n|---|");
  for ([[maybe_unused]] const int threads : thread_counts) std::printf("---:|");
  std::puts("");
}

/// Each cell is what hooking adds, and in brackets the cost without it. A shared core changes speed by a
/// third from one second to the next, so each hooked run is compared with the plain one just before it.
inline void print_row(const char* name, const std::function<double(int threads, bool hooked)>& cost) {
  std::printf("| %s |", name);
  for (const int threads : thread_counts) {
    double plain = 0;
    const auto medians = interleaved(
        {[&] { return plain = cost(threads, false); }, [&] { return cost(threads, true) - plain; }},
        short_rounds);
    std::printf(" %+.0f (%.0f) |", medians[1], medians[0]);
  }
  std::puts("");
  std::fflush(stdout);
}

}  // namespace threadvitals::bench
