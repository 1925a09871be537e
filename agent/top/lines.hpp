// Fitting text to a terminal's columns, where a character may take none, one or two.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "observer/render/text_page.hpp"

namespace threadvitals::agent {

using Ink = render::TextPage::Ink;
/// Its text has been through `render::printable`.
using Line = render::InkedLine;
using Lines = std::vector<Line>;

/// Any bytes as a piece of a line.
render::InkedText inked(std::string_view bytes, Ink ink = Ink::plain);

/// With a question mark for each character that the locale cannot show.
std::wstring wide_text(std::string_view text);

std::size_t columns_of(const Line& line);

/// Ends with dots if it was too long.
Line cut(const Line& line, std::size_t width);

/// Breaks each line at spaces, or within a word that is too long, and indents what is carried over.
Lines wrapped(const Lines& lines, std::size_t width);

struct Column {
  std::string_view heading;
  bool numeric = true;
  /// Longer cells are cut.
  std::size_t widest = std::string::npos;
};

/// A line of headings, and then one for each row, which has a piece for each column.
Lines table(const std::vector<Column>& columns, Lines rows);

}  // namespace threadvitals::agent
