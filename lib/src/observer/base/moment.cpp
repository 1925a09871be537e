#include "observer/base/moment.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>

#include "observer/base/duration.hpp"
#include "observer/base/fields.hpp"
#include "observer/base/printable.hpp"
#include "observer/model/spelling.hpp"
#include "plain_text.hpp"

namespace threadvitals::base {
namespace {

/// "Z", "+01:00" or "-0800". A URL's query turns a plus into a space.
std::optional<std::chrono::minutes> zone_offset(std::string_view zone) {
  if (zone == "Z" || zone == "z") return std::chrono::minutes(0);
  const bool shaped = zone.size() == 5 || (zone.size() == 6 && zone[3] == ':');
  if (!shaped || (zone[0] != '+' && zone[0] != '-' && zone[0] != ' ')) return std::nullopt;
  const auto hours = to_number<unsigned>(zone.substr(1, 2));
  const auto minutes = to_number<unsigned>(zone.substr(zone.size() - 2));
  if (!hours || !minutes || *hours > 23 || *minutes > 59) return std::nullopt;
  const std::chrono::minutes offset(*hours * 60 + *minutes);
  return zone[0] == '-' ? -offset : offset;
}

std::optional<model::Time> rfc3339_time(std::string_view text) {
  constexpr std::size_t whole_seconds = sizeof "2026-12-29T16:02:11" - 1;
  if (text.size() <= whole_seconds) return std::nullopt;
  std::string plain(text.substr(0, whole_seconds));
  if (plain[10] == 't' || plain[10] == ' ') plain[10] = 'T';
  if (plain.substr(11, 2) > "23" || plain.substr(14, 2) > "59" || plain.substr(17, 2) > "60")
    return std::nullopt;
  std::string_view rest = text.substr(whole_seconds);
  std::string fraction;
  if (rest.front() == '.' || rest.front() == ',') {
    const std::size_t end = std::min(rest.find_first_not_of("0123456789", 1), rest.size());
    if (end == 1) return std::nullopt;
    fraction = rest.substr(1, end - 1);
    rest.remove_prefix(end);
  }
  fraction.resize(3, '0');
  const auto time = model::time_from_text(plain + '.' + fraction + 'Z');
  const auto offset = zone_offset(rest);
  if (!time || !offset) return std::nullopt;
  return *time - *offset;
}

}  // namespace

model::Time parse_moment(std::string_view text, model::Time now) {
  std::string_view rest = trimmed(text);
  if (rest == "now") return now;
  if (const auto time = rfc3339_time(rest)) return *time;
  // As Grafana and journalctl write an age.
  if (rest.starts_with("now-")) rest.remove_prefix(3);
  if (rest.starts_with('-')) rest.remove_prefix(1);
  try {
    return now - parse_duration(rest);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument(
        '\'' + printable(text) +
        "' is not a time: write an age such as 90s or 5m, or a date and time with its "
        "zone, such as " +
        model::time_text(now).substr(0, 19) + 'Z');
  }
}

}  // namespace threadvitals::base
