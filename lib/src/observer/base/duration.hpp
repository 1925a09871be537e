#pragma once

#include <chrono>
#include <string_view>

namespace threadvitals::base {

/// A duration as `duration_in` reads it: "500ms", "1.5s", "1h30m", "0".
/// Throws std::invalid_argument, quoting the text.
std::chrono::milliseconds parse_duration(std::string_view text);

}  // namespace threadvitals::base
