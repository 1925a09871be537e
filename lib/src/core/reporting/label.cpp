#include "core/reporting/label.hpp"

#include <algorithm>
#include <cstdio>

namespace threadvitals::pool {
namespace {

/// Does not split a UTF-8 sequence.
std::string_view prefix_within(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return text;
  for (int backed = 0; backed < 3 && limit > 0 && (text[limit] & 0xc0) == 0x80; ++backed) --limit;
  return text.substr(0, limit);
}

}  // namespace

void FittedLabel::cut() noexcept {
  constexpr std::size_t dots = 3;
  const std::size_t kept = prefix_within(text_, buffer_.size() - dots).copy(buffer_.data(), buffer_.size());
  std::fill_n(buffer_.data() + kept, dots, '.');
  text_ = {buffer_.data(), kept + dots};
}

std::string thread_name(std::string_view pool, std::uint64_t number) {
  constexpr std::size_t kernel_limit = 15;
  const std::string suffix = '-' + std::to_string(number % 1'000'000'000'000);
  return std::string(prefix_within(pool, kernel_limit - suffix.size())) + suffix;
}

std::string one_line(std::string_view text) {
  const auto byte_at = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  // U+0080 to U+009F are controls too.
  const auto starts_c1 = [&](std::size_t i) {
    return byte_at(i) == 0xc2 && (byte_at(i + 1) & 0xe0U) == 0x80;
  };
  std::string line;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (byte_at(i) < 0x20 || byte_at(i) == 0x7f || starts_c1(i) || starts_c1(i - 1)) {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02x", byte_at(i));
      line += escape.data();
    } else {
      line += text[i];
    }
  }
  return line;
}

}  // namespace threadvitals::pool
