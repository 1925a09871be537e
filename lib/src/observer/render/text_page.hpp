#pragma once

#include <array>
#include <string>
#include <string_view>

#include "observer/render/format.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::render {

/// Lines for a terminal. All text goes through `printable` here, so no caller can forget to.
class TextPage {
 public:
  enum class Ink { plain, bold, faint, alarm, caution, name };

  explicit TextPage(Style style) : style_(style) {}

  TextPage& add(std::string_view text, Ink ink = Ink::plain) {
    constexpr std::array codes{"", "\x1b[1m", "\x1b[2m", "\x1b[1;31m", "\x1b[33m", "\x1b[36m"};
    const bool coloured = style_.colour && ink != Ink::plain && !text.empty();
    if (coloured) text_ += codes.at(static_cast<std::size_t>(ink));
    text_ += printable(text);
    if (coloured) text_ += "\x1b[0m";
    return *this;
  }

  void line(std::string_view text = {}, Ink ink = Ink::plain) { add(text, ink).text_ += '\n'; }

  void heading(std::string_view title) {
    line();
    line(title, Ink::bold);
  }

  std::string take() { return std::move(text_); }

 private:
  Style style_;
  std::string text_;
};

}  // namespace threadvitals::render
