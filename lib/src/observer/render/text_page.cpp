#include "observer/render/text_page.hpp"

#include <utf8.h>

#include <algorithm>
#include <array>

#include "observer/render/printable.hpp"

namespace threadvitals::render {
namespace {

/// By `Ink`.
constexpr std::array<std::string_view, 6> ink_codes{"\x1b[0m",    "\x1b[1m",  "\x1b[2m",
                                                    "\x1b[1;31m", "\x1b[33m", "\x1b[36m"};

std::size_t characters_in(std::string_view shown) {
  return static_cast<std::size_t>(utf8::unchecked::distance(shown.begin(), shown.end()));
}

}  // namespace

TextPage& TextPage::add(std::string_view text, Ink ink) {
  append(printable(text), ink);
  return *this;
}

void TextPage::line(std::string_view text, Ink ink) {
  add(text, ink).text_ += '\n';
  column_ = 0;
}

void TextPage::heading(std::string_view title) {
  line();
  line(title, Ink::bold);
}

void TextPage::sentences(std::string_view text, Ink ink) {
  constexpr std::string_view indent = "    ";
  const std::string shown = printable(text);
  std::string_view rest = shown;
  while (style_.width > 0 && column_ + characters_in(rest) > style_.width) {
    // A word that is longer than a line stays whole, so that it can be copied.
    std::size_t end = rest.find(' ', 1);
    if (end == std::string_view::npos) break;
    for (std::size_t next = end; next != std::string_view::npos; next = rest.find(' ', next + 1)) {
      if (column_ + characters_in(rest.substr(0, next)) > style_.width) break;
      end = next;
    }
    append(rest.substr(0, end), ink);
    line();
    append(indent, Ink::plain);
    rest.remove_prefix(end + 1);
  }
  append(rest, ink);
  line();
}

void TextPage::explain_folding() {
  if (!folded_) return;
  line();
  sentences("This text is folded. `dump --all`, `show --all` and `?all=true` give everything.", Ink::faint);
}

void TextPage::append(std::string_view shown, Ink ink) {
  const bool coloured = style_.colour && ink != Ink::plain && !shown.empty();
  if (coloured) text_ += ink_codes.at(static_cast<std::size_t>(ink));
  text_ += shown;
  if (coloured) text_ += ink_codes.front();
  if (style_.width > 0) column_ += characters_in(shown);
}

std::vector<InkedLine> inked_lines(std::string_view text) {
  std::vector<InkedLine> lines(1);
  auto ink = TextPage::Ink::plain;
  while (!text.empty()) {
    // All else on a page went through `printable`, so every escape is one of ours.
    const auto code = std::find_if(ink_codes.begin(), ink_codes.end(),
                                   [&](std::string_view one) { return text.starts_with(one); });
    std::size_t length = 1;
    if (code != ink_codes.end()) {
      ink = static_cast<TextPage::Ink>(code - ink_codes.begin());
      length = code->size();
    } else if (text.front() == '\n') {
      lines.emplace_back();
    } else {
      length = std::min(text.find_first_of("\n\x1b", 1), text.size());
      lines.back().push_back({std::string(text.substr(0, length)), ink});
    }
    text.remove_prefix(length);
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

}  // namespace threadvitals::render
