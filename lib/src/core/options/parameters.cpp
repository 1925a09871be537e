#include <threadvitals/detail/parameters.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/options/parameter_key.hpp"
#include "core/options/parameter_line.hpp"
#include "core/options/parameter_text.hpp"

namespace threadvitals::pool {
namespace {

bool is_key_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '_' ||
         c == '-';
}

/// Follows the sections of a text line by line, and collects the wanted keys.
class ParameterReader {
 public:
  ParameterReader(std::span<const std::string_view> keys, std::size_t first_line)
      : keys_(keys), line_(first_line - 1) {}

  void read_line(std::string_view raw) {
    ++line_;
    if (raw.find('\0') != std::string_view::npos) {
      refuse_line(line_, "the text", "has a null byte, as UTF-16 does. Save it as UTF-8");
    }
    const std::string_view line = trimmed(raw);
    if (is_blank_or_comment(line)) return;

    const std::size_t indent = raw.find_first_not_of(" \t");
    while (!sections_.empty() && sections_.back().indent >= indent) sections_.pop_back();
    // A key with nothing after its colon has turned out to be a section.
    if (!sections_.empty() && !found_.empty() && found_.back().line == sections_.back().line)
      found_.pop_back();
    if (const std::size_t end = line.find(']'); line.starts_with('[') && end < line.find_first_of("=:")) {
      sections_.clear();
      ini_section_ = line.substr(1, std::min(end - 1, longest_section));
      return;
    }

    const ParameterLine split = split_line(line);
    for (const KeyValuePair& pair : split.pairs) read_pair(pair, split.is_url);
    if (split.pairs.size() == 1 && split.pairs[0].separator == ':' && split.pairs[0].value.empty() &&
        !split.pairs[0].is_quoted) {
      const std::string path = (section().empty() ? "" : section() + '.') + split.pairs[0].key;
      sections_.push_back({path.substr(0, longest_section), indent, line_});
    }
  }

  detail::Parameters result() const {
    detail::Parameters parameters;
    const Found* first_own = nullptr;
    for (const Found& each : found_) {
      if (first_own == nullptr && !each.key.is_default) first_own = &each;
    }
    for (const bool defaults : {true, false}) {
      for (const Found& each : found_) {
        if (each.key.is_default != defaults) continue;
        if (first_own != nullptr && !each.key.is_for_same_pool(first_own->key)) {
          refuse_line(each.line, each.text,
                      "is about another pool than line " + std::to_string(first_own->line) +
                          ". Pass the lines of one pool");
        }
        parameters[std::string(each.key.name)] = {each.value, each.line};
      }
    }
    return parameters;
  }

 private:
  /// Longer paths are cut, which keeps the work linear in the size of the text.
  static constexpr std::size_t longest_section = 200;

  struct YamlSection {
    std::string path;
    std::size_t indent;
    std::size_t line;
  };
  struct Found {
    ParameterKey key;
    std::string text;
    std::string value;
    std::size_t line;
  };

  const std::string& section() const { return sections_.empty() ? ini_section_ : sections_.back().path; }

  void read_pair(const KeyValuePair& pair, bool in_url) {
    const std::optional<ParameterKey> key =
        find_key(in_url ? std::string_view() : section(), pair.key, keys_);
    if (!key) {
      // The other parameters of a URL are a program's work, and may hold anything.
      if (!in_url) refuse_hidden_key(pair, pair.text);
      return;
    }
    if (pair.has_stray_quote) refuse_line(line_, pair.text, "must end with its closing quote");
    if (!pair.is_quoted) {
      const std::string& value = pair.value;
      const bool runs_on = value.find('=', value.find_first_of(" \t,;")) != std::string::npos;
      if (runs_on) refuse_line(line_, pair.text, "must have & or a line break before the next parameter");
      refuse_hidden_key(pair, value);
      if (value.find(" ;") != std::string::npos || value.find(" //") != std::string::npos ||
          value.ends_with(',') || value.ends_with(';') || value.ends_with('\\')) {
        refuse_line(line_, pair.text,
                    "must have nothing after its value but a # comment, or the value in quotes");
      }
    }
    found_.push_back({*key, pair.text, percent_decoded(pair.value), line_});
  }

  /// Refuses text that sets a wanted key in a syntax that is not read, such as JSON, XML or `threads 8`.
  /// Passing over it would give the defaults silently.
  void refuse_hidden_key(const KeyValuePair& pair, std::string_view text) const {
    const auto is_in = [](char c, std::string_view set) { return set.find(c) != std::string_view::npos; };
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      for (end = start; end < text.size() && is_key_character(text[end]);) ++end;
      if (end == start || (start > 0 && !is_in(text[start - 1], " \t,;?{([\"'"))) continue;
      const std::size_t next = text.find_first_not_of(" \t\"'", end);
      if (next == std::string_view::npos) break;
      const bool is_assigned = is_in(text[next], "=:") || (start <= 1 && pair.separator == 0);
      if (is_assigned && find_key(section(), text.substr(start, end - start), keys_)) {
        refuse_line(line_, pair.text,
                    "must be written as key=value, with & or a line break between parameters");
      }
    }
  }

  const std::span<const std::string_view> keys_;
  std::size_t line_;
  std::string ini_section_;
  std::vector<YamlSection> sections_;
  std::vector<Found> found_;
};

}  // namespace
}  // namespace threadvitals::pool

namespace threadvitals::detail {

Parameters read_parameters(std::string_view text, std::initializer_list<std::string_view> keys,
                           std::size_t first_line) {
  pool::ParameterReader reader({keys.begin(), keys.size()}, first_line);
  while (!text.empty()) reader.read_line(pool::take_line(text));
  return reader.result();
}

}  // namespace threadvitals::detail
