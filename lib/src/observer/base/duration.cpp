#include "observer/base/duration.hpp"

#include <stdexcept>

#include "observer/base/printable.hpp"
#include "plain_text.hpp"

namespace threadvitals::base {

std::chrono::milliseconds parse_duration(std::string_view text) {
  // A century, so that adding it to a clock's nanoseconds cannot overflow.
  constexpr std::chrono::days longest(36'500);
  const auto duration = duration_in(text);
  // Rounding down could give 0, which turns things off.
  if (duration && *duration <= longest) return std::chrono::ceil<std::chrono::milliseconds>(*duration);
  throw std::invalid_argument(
      '\'' + printable(text) +
      "' is not a duration of up to 100 years: write numbers with units, such as 500ms, 1.5s or 1h30m");
}

}  // namespace threadvitals::base
