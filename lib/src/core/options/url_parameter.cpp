#include <threadvitals/detail/url_parameter.hpp>

#include <algorithm>
#include <charconv>

namespace threadvitals::detail {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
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

}  // namespace

std::optional<std::string> url_parameter(std::string_view text, std::string_view key) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  // A question mark after the first equals sign is part of a value, unless a scheme came before both.
  const std::size_t query = text.find('?');
  if (query != std::string_view::npos && std::min(query, text.find("://")) < text.find('=')) {
    text = text.substr(query + 1, text.find('#', query) - query - 1);
  }
  std::optional<std::string> value;
  while (!text.empty()) {
    std::string_view pair = text.substr(0, text.find_first_of("&\n"));
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
    // As copied from Dubbo's XML configuration.
    if (pair.starts_with("amp;")) pair.remove_prefix(4);
    // A properties file or YAML has a colon.
    const std::size_t equals = std::min(pair.find_first_of("=:"), pair.size());
    if (trimmed(pair.substr(0, equals)) == key) {
      value = percent_decoded(trimmed(pair.substr(std::min(equals + 1, pair.size()))));
    }
  }
  return value;
}

}  // namespace threadvitals::detail
