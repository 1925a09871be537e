#pragma once

#include <string>
#include <threadvitals/monitor.hpp>
#include <vector>

namespace threadvitals::monitor {

/// What a Monitor runs with.
struct Settings {
  /// With the environment's overrides, and the process's name filled in.
  MonitorOptions options;
  bool disabled = false;
  bool listen_is_from_environment = false;
  /// The variables that were passed over for their bad values, a sentence each.
  std::vector<std::string> problems;
};

/// Throws std::invalid_argument, naming the field, if one that the program gave is invalid.
Settings settle(MonitorOptions options);

}  // namespace threadvitals::monitor
