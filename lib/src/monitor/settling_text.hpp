#pragma once

#include <cstddef>
#include <string>
#include <utility>

namespace threadvitals::monitor {

/// Tells when a file that is read again and again has changed, and its writer has probably finished.
///
/// Half of `threads=32` is `threads=3`, so text that stops within a line must stay the same for longer.
class SettlingText {
 public:
  static constexpr std::size_t readings_of_whole_lines = 2;
  static constexpr std::size_t readings_of_a_cut_line = 9;

  /// `applied` is not reported again until other text has been.
  explicit SettlingText(std::string applied) : applied_(std::move(applied)) {}

  /// Takes each reading. True once for each change, when it has settled.
  bool settles(const std::string& text) {
    readings_ = text == last_ ? readings_ + 1 : 1;
    last_ = text;
    const bool has_whole_lines = text.ends_with('\n') || text.ends_with('\r');
    if (readings_ < (has_whole_lines ? readings_of_whole_lines : readings_of_a_cut_line)) return false;
    return std::exchange(applied_, text) != text;
  }

 private:
  std::string applied_;
  std::string last_;
  std::size_t readings_ = 0;
};

}  // namespace threadvitals::monitor
