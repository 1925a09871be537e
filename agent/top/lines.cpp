#include "top/lines.hpp"

#include <utf8.h>

#include <algorithm>
#include <cwchar>
#include <span>

#include "observer/render/printable.hpp"

namespace threadvitals::agent {
namespace {

struct Character {
  std::string_view bytes;
  std::size_t columns = 1;
  Ink ink = Ink::plain;
};

std::vector<Character> characters_of(const Line& line) {
  std::vector<Character> characters;
  for (const auto& [text, ink] : line) {
    for (auto next = text.begin(); next != text.end();) {
      const auto start = next;
      const int columns = ::wcwidth(static_cast<wchar_t>(utf8::unchecked::next(next)));
      characters.push_back({{start, next}, columns < 0 ? 1 : static_cast<std::size_t>(columns), ink});
    }
  }
  return characters;
}

std::size_t count_that_fits(std::span<const Character> characters, std::size_t width) {
  std::size_t count = 0;
  for (std::size_t used = 0; count < characters.size() && (used += characters[count].columns) <= width;)
    ++count;
  return count;
}

void append_characters(Line& line, std::span<const Character> characters) {
  for (const Character& character : characters) {
    if (line.empty() || line.back().ink != character.ink) line.push_back({"", character.ink});
    line.back().text += character.bytes;
  }
}

void append_wrapped(Lines& lines, const Line& line, std::size_t width) {
  const std::vector<Character> characters = characters_of(line);
  const auto is_space = [](const Character& character) { return character.bytes == " "; };
  const auto margin =
      static_cast<std::size_t>(std::ranges::find_if_not(characters, is_space) - characters.begin());
  std::span rest(characters);
  std::size_t indent = 0;
  do {
    const std::size_t fits = count_that_fits(rest, width - indent);
    std::size_t end = fits;
    if (fits < rest.size()) {
      // A break in the first half would leave a label alone on its line, and split the long word all the
      // same.
      while (end > fits / 2 && !is_space(rest[end])) --end;
      if (end <= fits / 2) end = std::max<std::size_t>(fits, 1);
    }
    append_characters(lines.emplace_back(Line{{std::string(indent, ' ')}}), rest.first(end));
    for (rest = rest.subspan(end); !rest.empty() && is_space(rest.front());) rest = rest.subspan(1);
    indent = std::min(margin + 2, width / 2);
  } while (!rest.empty());
}

}  // namespace

render::InkedText inked(std::string_view bytes, Ink ink) { return {render::printable(bytes), ink}; }

std::wstring wide_text(std::string_view text) {
  std::wstring wide;
  for (auto next = text.begin(); next != text.end();) {
    const auto character = static_cast<wchar_t>(utf8::unchecked::next(next));
    wide += ::wcwidth(character) < 0 ? L'?' : character;
  }
  return wide;
}

std::size_t columns_of(const Line& line) {
  std::size_t columns = 0;
  for (const Character& character : characters_of(line)) columns += character.columns;
  return columns;
}

Line cut(const Line& line, std::size_t width) {
  const std::vector<Character> characters = characters_of(line);
  if (count_that_fits(characters, width) == characters.size()) return line;
  const std::size_t dots = std::min<std::size_t>(width, 2);
  Line shorter;
  append_characters(shorter, std::span(characters).first(count_that_fits(characters, width - dots)));
  shorter.push_back({std::string(dots, '.'), Ink::faint});
  return shorter;
}

Lines wrapped(const Lines& lines, std::size_t width) {
  Lines result;
  for (const Line& line : lines) append_wrapped(result, line, width);
  return result;
}

Lines table(const std::vector<Column>& columns, Lines rows) {
  Line headings;
  for (const Column& column : columns) headings.push_back(inked(column.heading, Ink::bold));
  rows.insert(rows.begin(), std::move(headings));

  Lines lines(rows.size(), Line{{" "}});
  for (std::size_t i = 0; i < columns.size(); ++i) {
    std::size_t width = 0;
    for (const Line& row : rows) width = std::max(width, std::min(columns_of({row[i]}), columns[i].widest));
    for (std::size_t at = 0; at < rows.size(); ++at) {
      const Line cell = cut({rows[at][i]}, width);
      const std::size_t padding = width - columns_of(cell);
      // Text after a number needs more of a gap to be told from it.
      const std::size_t gap = i > 0 && !columns[i].numeric ? 2 : 1;
      Line& line = lines[at];
      if (i + 1 == columns.size() && columns_of(cell) == 0) continue;
      line.push_back({std::string(gap + (columns[i].numeric ? padding : 0), ' ')});
      line.insert(line.end(), cell.begin(), cell.end());
      if (!columns[i].numeric && i + 1 < columns.size()) line.push_back({std::string(padding, ' ')});
    }
  }
  return lines;
}

}  // namespace threadvitals::agent
