#include "core/options/parameter_line.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/options/parameter_text.hpp"

namespace threadvitals::pool {
namespace {

constexpr std::size_t not_found = std::string_view::npos;

/// Straight quotes, and the curly ones that a word processor makes of them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> quote_marks{
    {{"\"", "\""}, {"'", "'"}, {"\xe2\x80\x9c", "\xe2\x80\x9d"}, {"\xe2\x80\x98", "\xe2\x80\x99"}}};

struct Quoted {
  std::string_view inside;
  /// What follows the closing quote, trimmed. Nothing if the quote does not close.
  std::optional<std::string_view> rest;
};

/// Returns nothing unless the text starts with a quote.
std::optional<Quoted> quoted_start(std::string_view text) {
  for (const auto& [open, close] : quote_marks) {
    if (!text.starts_with(open)) continue;
    text.remove_prefix(open.size());
    const std::size_t end = text.find(close);
    if (end == not_found) return Quoted{text};
    return Quoted{text.substr(0, end), trimmed(text.substr(end + close.size()))};
  }
  return std::nullopt;
}

/// Where an unquoted pair ends: at an ampersand, or at a comment, which is a `#` after a blank.
std::size_t end_of_pair(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '&' || (text[i] == '#' && i > 0 && (text[i - 1] == ' ' || text[i - 1] == '\t'))) return i;
  }
  return text.size();
}

/// Takes off quotes around the whole line, and percent-encoding of the whole line, as a registry stores a
/// URL.
std::string unwrapped(std::string_view line) {
  if (const auto whole = quoted_start(line);
      whole && whole->rest && (whole->rest->empty() || whole->rest->starts_with('#'))) {
    line = trimmed(whole->inside);
  }
  std::string text(line);
  for (int layer = 0; layer < 3; ++layer) {
    // An encoded line has no separator left, other than the colon of its scheme.
    std::string encoded(trimmed(std::string_view(text).substr(0, end_of_pair(text))));
    const bool has_separator = encoded.find('=') != not_found || encoded.find(':') != encoded.find("://");
    if (has_separator || encoded.find('%') == not_found || text.find('&') != not_found) break;
    std::replace(encoded.begin(), encoded.end(), '+', ' ');
    text = percent_decoded(encoded);
  }
  return text;
}

/// Returns the query of a URL, or nothing if the line is no URL.
std::optional<std::string_view> query_of(std::string_view line) {
  const std::size_t mark = line.find('?');
  if (mark == not_found) return std::nullopt;
  // The question mark may also be part of a value or a comment. A URL has a scheme, or a query with a pair.
  const std::string_view head = line.substr(0, mark);
  const bool has_scheme = head.find("://") < head.find_first_of("= \t");
  if (!has_scheme && (head.find_first_of("= \t") != not_found || line.find('=') == not_found))
    return std::nullopt;
  return line.substr(mark + 1, line.find('#', mark) - mark - 1);
}

/// Reads the first pair of `rest`, and removes it.
KeyValuePair take_pair(std::string_view& rest) {
  // These come with a copy from Dubbo's XML, a YAML list, a shell script and Java's command line.
  rest = trimmed(rest);
  for (const std::string_view prefix : {"amp;", "- ", "export ", "-D"}) {
    if (rest.starts_with(prefix)) rest = trimmed(rest.substr(prefix.size()));
  }
  std::size_t end = rest.starts_with('#') ? 0 : end_of_pair(rest);
  const std::size_t separator = std::min(rest.substr(0, end).find_first_of("=:"), end);
  KeyValuePair pair;
  const std::string_view key = trimmed(rest.substr(0, separator));
  const auto quoted_key = quoted_start(key);
  pair.key = quoted_key && quoted_key->rest == "" ? quoted_key->inside : key;
  if (separator < end) {
    pair.separator = rest[separator];
    pair.value = trimmed(rest.substr(separator + 1, end - separator - 1));
    if (const auto value = quoted_start(trimmed(rest.substr(separator + 1)))) {
      pair.is_quoted = value->rest && (value->rest->empty() || value->rest->find_first_of("&#") == 0);
      pair.has_stray_quote = !pair.is_quoted;
      if (pair.is_quoted) {
        pair.value = value->inside;
        end = rest.size() - value->rest->size();
      }
    }
  }
  pair.text = trimmed(rest.substr(0, end));
  rest = rest.substr(end).starts_with('&') ? rest.substr(end + 1) : std::string_view();
  return pair;
}

}  // namespace

ParameterLine split_line(std::string_view line) {
  const std::string text = unwrapped(line);
  const std::optional<std::string_view> query = query_of(text);
  ParameterLine split{.is_url = query.has_value()};
  for (std::string_view rest = query.value_or(text); !rest.empty();) split.pairs.push_back(take_pair(rest));
  return split;
}

}  // namespace threadvitals::pool
