// The table that the benchmarks of adapters print.
#pragma once

#include <cstdio>
#include <functional>

#include "cpu_timer.hpp"
#include "interleaved.hpp"
#include "prometheus_objects.hpp"

namespace threadvitals::bench {

inline constexpr int thread_counts[] = {1, 2, 4, 8, 32};

inline void print_heading(const char* title) {
  std::printf("%s\n\n| Threads |", title);
  for (const int threads : thread_counts) std::printf(" %d |", threads);
  std::printf("\n|---|");
  for ([[maybe_unused]] const int threads : thread_counts) std::printf("---:|");
  std::puts("");
}

using HookingCost = std::function<double(int threads, bool hooked)>;

enum class Comparison { none, with_prometheus };

/// Each cell is what hooking adds, then in brackets the cost without it, and then any ratio of what it adds
/// to the cost of prometheus-cpp's objects. A shared core changes speed by a third from one second to the
/// next, so each hooked run is compared with the runs next to it.
inline void print_row(const char* name, const HookingCost& cost,
                      Comparison comparison = Comparison::with_prometheus) {
  std::printf("| %s |", name);
  for (const int threads : thread_counts) {
    double plain = 0;
    double added = 0;
    const auto ratio = [&] { return comparison == Comparison::none ? 0 : added / prometheus_cost(threads); };
    const auto medians = interleaved({[&] { return plain = cost(threads, false); },
                                      [&] { return added = cost(threads, true) - plain; }, ratio},
                                     short_rounds);
    std::printf(" %+.0f (%.0f)", medians[1], medians[0]);
    if (comparison != Comparison::none) std::printf(" %.2fx", medians[2]);
    std::printf(" |");
  }
  std::puts("");
  std::fflush(stdout);
}

}  // namespace threadvitals::bench
