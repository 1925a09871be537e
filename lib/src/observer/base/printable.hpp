#pragma once

#include <string>
#include <string_view>

namespace threadvitals::base {

/// Any bytes as valid UTF-8: what is not becomes U+FFFD.
std::string valid_utf8(std::string_view bytes);

/// Any bytes as one line that is safe for a terminal or a log: valid UTF-8, with control characters
/// spelled out, as in \n and \x1b.
std::string printable(std::string_view bytes);

}  // namespace threadvitals::base
