#include "core/options/parameter_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>

#include "core/reporting/label.hpp"

namespace threadvitals::pool {

std::string_view trimmed(std::string_view text) {
  // The last three are the no-break space, the zero-width space and the byte order mark.
  constexpr std::array<std::string_view, 5> blanks{" ", "\t", "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};
  for (std::size_t before = std::string_view::npos; text.size() != before;) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return line;
}

bool is_blank_or_comment(std::string_view line) {
  return line.empty() || line.find_first_of("#!;") == 0 || line.starts_with("//");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string percent_decoded(std::string_view text) {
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

void refuse_line(std::size_t line, std::string_view text, std::string_view problem) {
  throw std::invalid_argument("threadvitals: line " + std::to_string(line) + ": " +
                              one_line(FittedLabel(text).text()) + ' ' + one_line(problem));
}

}  // namespace threadvitals::pool
