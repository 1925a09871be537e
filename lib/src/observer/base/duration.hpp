#pragma once

#include <chrono>
#include <string_view>

namespace threadvitals::base {

/// A duration as Prometheus writes it: "500ms", "90s", "1h30m", "0". Space around it is ignored.
/// Throws std::invalid_argument, quoting the text.
std::chrono::milliseconds parse_duration(std::string_view text);

}  // namespace threadvitals::base
