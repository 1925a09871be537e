// Single runs vary tenfold on a shared machine, so every figure is a median of interleaved runs.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

namespace threadvitals::bench {

inline constexpr int rounds = 7;
/// For runs of a tenth of a second or less, which the machine's other guests can spoil several at a time.
inline constexpr int short_rounds = 21;

inline double median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// Runs the contenders in turn, several times over, and returns the median of each one's results.
inline std::vector<double> interleaved(const std::vector<std::function<double()>>& contenders,
                                       int times = rounds) {
  std::vector<std::vector<double>> results(contenders.size());
  for (int round = 0; round < times; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) results[i].push_back(contenders[i]());
  }
  std::vector<double> medians(contenders.size());
  std::transform(results.begin(), results.end(), medians.begin(), median);
  return medians;
}

template <class Work>
double seconds_of(Work&& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace threadvitals::bench
