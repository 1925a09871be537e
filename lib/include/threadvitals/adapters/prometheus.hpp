// Adds a Monitor's metrics to a prometheus-cpp exposer that the program already has.
//
//   threadvitals::Monitor monitor({.listen = ""});
//   auto metrics = threadvitals::prometheus_collectable(monitor);  // keep it: the exposer does not
//   exposer.RegisterCollectable(metrics);
#pragma once

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <memory>
#include <threadvitals/monitor.hpp>
#include <utility>
#include <vector>

namespace threadvitals {
namespace detail {

class PrometheusCollectable final : public prometheus::Collectable {
 public:
  explicit PrometheusCollectable(MetricSource source) : source_(std::move(source)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    for (MetricFamily& from : source_()) {
      prometheus::MetricFamily& to = families.emplace_back();
      to.name = std::move(from.name);
      to.help = std::move(from.help);
      to.type = prometheus::MetricType::Gauge;
      if (from.type == MetricFamily::Type::counter) to.type = prometheus::MetricType::Counter;
      if (from.type == MetricFamily::Type::histogram) to.type = prometheus::MetricType::Histogram;
      for (const MetricFamily::Series& series : from.series) to.metric.push_back(converted(series));
    }
    return families;
  }

 private:
  /// A serializer reads only the value that the family's type calls for.
  static prometheus::ClientMetric converted(const MetricFamily::Series& series) {
    prometheus::ClientMetric metric;
    for (const auto& [name, value] : series.labels) metric.label.push_back({name, value});
    metric.counter.value = metric.gauge.value = metric.histogram.sample_sum = series.value;
    for (const auto& [bound, count] : series.buckets) {
      metric.histogram.bucket.push_back({count, bound});
      metric.histogram.sample_count = count;
    }
    return metric;
  }

  MetricSource source_;
};

}  // namespace detail

/// Any thread may call this and use the result, which collects nothing once the Monitor has gone.
[[nodiscard]] inline std::shared_ptr<prometheus::Collectable> prometheus_collectable(const Monitor& monitor) {
  return std::make_shared<detail::PrometheusCollectable>(detail::metric_source(monitor));
}

}  // namespace threadvitals
