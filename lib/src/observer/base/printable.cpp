#include "observer/base/printable.hpp"

#include <utf8.h>

#include <algorithm>
#include <iterator>

#include "observer/model/spelling.hpp"

namespace threadvitals::base {

std::string valid_utf8(std::string_view bytes) {
  if (utf8::is_valid(bytes.begin(), bytes.end())) return std::string(bytes);
  std::string text;
  text.reserve(bytes.size());
  // The "checked" form throws when the text ends in the middle of a character; this one checks no less.
  utf8::unchecked::replace_invalid(bytes.begin(), bytes.end(), std::back_inserter(text));
  return text;
}

std::string printable(std::string_view bytes) {
  if (std::all_of(bytes.begin(), bytes.end(), [](char c) { return c >= ' ' && c <= '~'; }))
    return std::string(bytes);
  const std::string text = valid_utf8(bytes);
  std::string shown;
  shown.reserve(text.size());
  for (auto next = text.begin(); next != text.end();) {
    const auto start = next;
    const std::uint32_t code = utf8::unchecked::next(next);
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    // Line separators, and the marks that reorder the rest of a line.
    const bool layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (code == '\n') {
      shown += "\\n";
    } else if (code == '\t') {
      shown += "\\t";
    } else if (control || layout) {
      shown += (control ? "\\x" : "\\u") + model::hex_text(code, 2).substr(2);
    } else {
      shown.append(start, next);
    }
  }
  return shown;
}

}  // namespace threadvitals::base
