// Dubbo's parameters, for the `parse` functions of both libraries. Not for applications.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <threadvitals/detail/export.h>

namespace threadvitals::detail {

/// The last value of `key` in "a=1&b=2" or in a whole URL, trimmed and percent-decoded.
THREADVITALS_EXPORT std::optional<std::string> url_parameter(std::string_view text, std::string_view key);

}  // namespace threadvitals::detail
