// Reads Dubbo's parameters, for the `parse` functions of both libraries. Not for applications.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include <threadvitals/detail/export.h>

namespace threadvitals::detail {

struct Parameter {
  /// Trimmed, without its quotes, and percent-decoded.
  std::string value;
  /// Counted from 1.
  std::size_t line = 0;
};

using Parameters = std::map<std::string, Parameter, std::less<>>;

/// Finds the last value of each of `keys`, which are in lower case, in a URL, a query, or the lines of a
/// properties, INI or YAML file. Passes over other keys.
///
/// Throws std::invalid_argument, naming the line, if the text has one of the keys in a form that it cannot
/// read.
THREADVITALS_EXPORT Parameters read_parameters(std::string_view text,
                                               std::initializer_list<std::string_view> keys,
                                               std::size_t first_line = 1);

}  // namespace threadvitals::detail
