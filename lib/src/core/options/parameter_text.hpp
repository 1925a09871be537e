// The steps on plain text that reading parameters takes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "plain_text.hpp"

namespace threadvitals::pool {

/// Removes the first line from the text, and returns it without its line end, which may be of any kind.
std::string_view take_line(std::string_view& text);

/// Takes a trimmed line.
bool is_blank_or_comment(std::string_view line);

/// Throws std::invalid_argument that names the line, quotes the text, and gives the problem.
[[noreturn]] void refuse_line(std::size_t line, std::string_view text, std::string_view problem);

}  // namespace threadvitals::pool
