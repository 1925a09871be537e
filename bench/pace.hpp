// A probe samples its timings once a thread has run thousands of tiny tasks on end, and otherwise times each.
// Benchmarks of empty tasks show both costs.
#pragma once

#include <algorithm>
#include <chrono>

namespace threadvitals::bench {

enum class Pace { unbroken, broken };

/// Enough that starting a thread, and the tasks that it times before it samples, count for little.
inline constexpr int tasks_for(int threads) { return std::max(1 << 19, threads << 16); }

/// Calls `work` with numbers that add up to `tasks`. At a broken pace it computes for a moment between calls,
/// which keeps a probe from sampling; so subtract the same without the probe.
template <class Work>
void at_pace(Pace pace, int tasks, Work work) {
  if (pace == Pace::unbroken) return work(tasks);
  // A multiple of 64, for work that goes in batches.
  constexpr int stretch = 1984;
  for (; tasks > 0; tasks -= stretch) {
    work(std::min(tasks, stretch));
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(110);
    while (std::chrono::steady_clock::now() < until) {
    }
  }
}

}  // namespace threadvitals::bench
