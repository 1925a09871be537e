#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace threadvitals::fuzz {

/// libFuzzer keeps the input that made the program abort.
inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

/// Removes a value from the front of the input. Past its end, the bytes are zeroes.
template <class Value>
Value take(std::string_view& input) {
  Value value{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

/// Whether a terminal would obey any of it, line breaks and tabs aside.
inline bool has_control_character(std::string_view text) {
  return std::any_of(text.begin(), text.end(), [](unsigned char byte) {
    return (byte < 0x20 && byte != '\n' && byte != '\t') || byte == 0x7f;
  });
}

}  // namespace threadvitals::fuzz
