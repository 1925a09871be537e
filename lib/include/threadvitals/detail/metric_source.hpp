// Metrics as plain values, for adapters that use the host's own metrics library. Not for applications.
#pragma once

#include <threadvitals/detail/export.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace threadvitals {
class Monitor;
}

namespace threadvitals::detail {

struct MetricFamily {
  enum class Type { counter, gauge, histogram };

  struct Series {
    std::vector<std::pair<std::string, std::string>> labels;
    /// For a histogram, its sum.
    double value = 0;
    /// Upper bounds with cumulative counts; the last bound is infinite.
    std::vector<std::pair<double, std::uint64_t>> buckets;
  };

  std::string name;
  std::string help;
  Type type = Type::gauge;
  std::vector<Series> series;
};

/// Any thread may call it. It may outlive its Monitor, and then returns nothing.
using MetricSource = std::function<std::vector<MetricFamily>()>;

THREADVITALS_EXPORT MetricSource metric_source(const Monitor& monitor);

}  // namespace threadvitals::detail
