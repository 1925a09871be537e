// Splits one line of parameters into keys and values.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace threadvitals::pool {

struct KeyValuePair {
  /// All of the pair as it was written, for messages.
  std::string text;
  /// Without their quotes. The value is still percent-encoded.
  std::string key;
  std::string value;
  /// '=' or ':', or 0 if there is neither.
  char separator = 0;
  bool is_quoted = false;
  /// The value opens a quote that does not close where the value ends.
  bool has_stray_quote = false;
};

struct ParameterLine {
  bool is_url = false;
  std::vector<KeyValuePair> pairs;
};

/// Takes a trimmed line that is not a comment: a URL, or pairs joined by `&`. Either may be quoted or
/// percent-encoded as a whole, and followed by a comment.
ParameterLine split_line(std::string_view line);

}  // namespace threadvitals::pool
