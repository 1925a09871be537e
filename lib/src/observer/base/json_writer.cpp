#include "observer/base/json_writer.hpp"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>

#include "observer/base/printable.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::base {
namespace {

constexpr auto needs_no_escape = [](char16_t c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };

}  // namespace

void JsonWriter::value(std::string_view text) {
  literal("\"");
  if (std::all_of(text.begin(), text.end(), needs_no_escape)) {
    text_ += text;
  } else {
    append_escaped(valid_utf8(text));
  }
  text_ += '"';
}

void JsonWriter::append_escaped(std::string_view text) {
  constexpr std::u16string_view abbreviated = u"\"\\\b\f\n\r\t";
  constexpr std::string_view abbreviations = "\"\\bfnrt";
  std::u16string units;
  utf8::unchecked::utf8to16(text.begin(), text.end(), std::back_inserter(units));
  for (const char16_t unit : units) {
    if (needs_no_escape(unit)) {
      text_ += static_cast<char>(unit);
    } else if (const std::size_t index = abbreviated.find(unit); index != std::u16string_view::npos) {
      text_ += {'\\', abbreviations[index]};
    } else {
      text_.append("\\u").append(model::hex_text(unit, 4), 2);
    }
  }
}

void JsonWriter::value(double number) {
  if (!std::isfinite(number)) return null();
  const bool fixed = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e15);
  std::array<char, 32> buffer{};
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  literal({buffer.begin(), std::to_chars(buffer.begin(), buffer.end(), number, format).ptr});
  // A member keeps one type for readers that tell whole numbers from others.
  if (fixed && number == std::trunc(number)) text_ += ".0";
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  text_ += ':';
  needs_comma_ = false;
  return *this;
}

std::string JsonWriter::finish() {
  if (!sink_) return std::move(text_);
  sink_(text_);
  return {};
}

void JsonWriter::literal(std::string_view text) {
  constexpr std::size_t piece_size = 65'536;
  if (sink_ && text_.size() >= piece_size) {
    sink_(text_);
    text_.clear();
  }
  if (needs_comma_) text_ += ',';
  text_ += text;
  needs_comma_ = true;
}

void JsonWriter::open(std::string_view bracket) {
  literal(bracket);
  needs_comma_ = false;
}

void JsonWriter::close(char bracket) {
  text_ += bracket;
  needs_comma_ = true;
}

}  // namespace threadvitals::base
