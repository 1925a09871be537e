#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/model/process_status.hpp"

namespace prometheus {
struct MetricFamily;
}

namespace threadvitals::render {

/// Every metric, as prometheus-cpp's values. A family with no series is left out.
std::vector<prometheus::MetricFamily> metric_families(std::span<const model::ProcessStatus> processes,
                                                      double scrape_seconds,
                                                      std::optional<model::Omissions> omissions = {});

/// The same in Prometheus's text format 0.0.4.
std::string metrics(std::span<const model::ProcessStatus> processes, double scrape_seconds,
                    std::optional<model::Omissions> omissions = {});

}  // namespace threadvitals::render
