// Reading what people write in options and headers, whatever the host's locale. Core and the observer share
// it.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

namespace threadvitals {

/// Without blanks at either end, including the invisible ones that come with pasted text.
inline std::string_view trimmed(std::string_view text) {
  // The last three are the no-break space, the zero-width space and the byte order mark.
  constexpr std::array<std::string_view, 7> blanks{" ",        "\t",           "\r",          "\n",
                                                   "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};
  for (std::size_t before = std::string_view::npos; text.size() != before;) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

/// Changes only ASCII letters.
inline std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// A "%" that no two hexadecimal digits follow stays as it is.
inline std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    if (byte == '%' && i + 2 < text.size()) {
      unsigned char decoded = 0;
      const char* end = text.data() + i + 3;
      if (std::from_chars(end - 2, end, decoded, 16).ptr == end) {
        byte = decoded;
        i += 2;
      }
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// "0", or numbers with units from the largest to the smallest: "500ms", "1.5s", "1h30m", "5 min".
/// Nothing for any other text, or for more than the 292 years that fit.
inline std::optional<std::chrono::nanoseconds> duration_in(std::string_view text) {
  struct Unit {
    std::string_view name;
    double nanoseconds;
  };
  constexpr double day = 86'400e9;
  constexpr std::array<Unit, 8> units{{{"y", 365 * day},
                                       {"w", 7 * day},
                                       {"d", day},
                                       {"h", 3600e9},
                                       {"m", 60e9},
                                       {"min", 60e9},
                                       {"s", 1e9},
                                       {"ms", 1e6}}};
  text = trimmed(text);
  if (text == "0") return std::chrono::nanoseconds(0);
  double total = 0, previous_unit = HUGE_VAL;
  do {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    text.remove_prefix(end - text.data());
    const std::string_view name = text.substr(0, text.find_first_of("0123456789"));
    text.remove_prefix(name.size());
    const auto* unit = std::ranges::find(units, lowercase(trimmed(name)), &Unit::name);
    if (error != std::errc() || number < 0 || unit == units.end() || unit->nanoseconds >= previous_unit)
      return std::nullopt;
    previous_unit = unit->nanoseconds;
    total += number * unit->nanoseconds;
  } while (!text.empty());
  // Written so that NaN fails too.
  if (total < 9.2e18) return std::chrono::nanoseconds(std::llround(total));
  return std::nullopt;
}

}  // namespace threadvitals
