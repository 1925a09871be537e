#include "core/options/parameter_text.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/reporting/label.hpp"

namespace threadvitals::pool {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return line;
}

bool is_blank_or_comment(std::string_view line) {
  return line.empty() || line.find_first_of("#!;") == 0 || line.starts_with("//");
}

void refuse_line(std::size_t line, std::string_view text, std::string_view problem) {
  throw std::invalid_argument("threadvitals: line " + std::to_string(line) + ": " +
                              one_line(FittedLabel(text).text()) + ' ' + one_line(problem));
}

}  // namespace threadvitals::pool
