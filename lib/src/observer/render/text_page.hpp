#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "observer/render/format.hpp"

namespace threadvitals::render {

/// Lines for a terminal. All text goes through `printable` here, so no caller can forget to.
class TextPage {
 public:
  enum class Ink { plain, bold, faint, alarm, caution, name };

  explicit TextPage(Style style) : style_(style) {}

  TextPage& add(std::string_view text, Ink ink = Ink::plain);
  void line(std::string_view text = {}, Ink ink = Ink::plain);
  void heading(std::string_view title);

  /// Ends the line with sentences, which go on in indented lines where they pass the style's width.
  void sentences(std::string_view text, Ink ink = Ink::plain);

  /// Whether less telling parts may be left out. Whoever does so calls `note_folded`.
  bool folds() const { return !style_.all; }
  void note_folded() { folded_ = true; }

  /// Says how to see everything, if anything has been left out.
  void explain_folding();

  std::string take() { return std::move(text_); }

 private:
  void append(std::string_view shown, Ink ink);

  Style style_;
  std::string text_;
  /// How many characters the last line has.
  std::size_t column_ = 0;
  bool folded_ = false;
};

struct InkedText {
  std::string text;
  TextPage::Ink ink = TextPage::Ink::plain;
};
using InkedLine = std::vector<InkedText>;

/// Takes the text of a coloured page apart, for a screen that does its own colouring.
std::vector<InkedLine> inked_lines(std::string_view text);

}  // namespace threadvitals::render
