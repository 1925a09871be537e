#include "observer/base/duration.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "observer/base/fields.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::base {

std::chrono::milliseconds parse_duration(std::string_view text) {
  constexpr std::int64_t day = 86'400'000;
  // A century, so that adding it to a clock's nanoseconds cannot overflow.
  constexpr std::int64_t longest = 36'500 * day;
  constexpr std::array<std::pair<std::string_view, std::int64_t>, 7> units{{{"y", 365 * day},
                                                                            {"w", 7 * day},
                                                                            {"d", day},
                                                                            {"h", 3'600'000},
                                                                            {"m", 60'000},
                                                                            {"s", 1000},
                                                                            {"ms", 1}}};
  const auto refuse = [text](const char* why) {
    return std::invalid_argument('\'' + render::printable(text) + "' " + why);
  };
  constexpr const char* malformed =
      "is not a duration: write whole numbers with units, such as 500ms, 90s or 1h30m";

  std::string_view rest = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  if (rest == "0") return {};
  if (rest.empty()) throw refuse(malformed);
  std::int64_t total = 0;
  for (const auto* unit = units.begin(); !rest.empty(); ++unit) {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    rest.remove_prefix(digits.size());
    const std::string_view name = rest.substr(0, rest.find_first_of("0123456789"));
    rest.remove_prefix(name.size());
    unit = std::find_if(unit, units.end(), [name](const auto& known) { return known.first == name; });
    if (digits.empty() || unit == units.end()) throw refuse(malformed);
    const auto number = to_number<std::int64_t>(digits);
    if (!number || *number > (longest - total) / unit->second) throw refuse("is longer than 100 years");
    total += *number * unit->second;
  }
  return std::chrono::milliseconds(total);
}

}  // namespace threadvitals::base
