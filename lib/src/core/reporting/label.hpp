// Fitting the user's text into the ledger, the kernel's thread name and a log line.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "ledger/layout.hpp"

namespace threadvitals::pool {

/// A label within the limit. One that was longer ends in "...".
class FittedLabel {
 public:
  explicit FittedLabel(std::string_view label) noexcept : text_(label) {
    if (label.size() > buffer_.size()) cut();
  }
  FittedLabel(const FittedLabel&) = delete;
  FittedLabel& operator=(const FittedLabel&) = delete;

  std::string_view text() const noexcept { return text_; }

 private:
  void cut() noexcept;

  std::string_view text_;
  std::array<char, ledger::max_label_bytes> buffer_;
};

/// `<pool>-<number>` in the kernel's 15 bytes, at the cost of the pool's name.
std::string thread_name(std::string_view pool, std::uint64_t number);

/// With control characters as `\xNN`, so that it stays one line and cannot drive a terminal.
std::string one_line(std::string_view text);

}  // namespace threadvitals::pool
