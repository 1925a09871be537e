// The label of an Asio executor. Not for applications to name.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace threadvitals::detail {

/// Owns its text, and yet is copied without throwing, as an executor must be. A label of up to 31 bytes is
/// stored inline, and the copies of a longer one share it on the heap.
class SharedLabel {
 public:
  explicit SharedLabel(std::string_view text) {
    if (text.size() > sizeof short_text_) {
      long_text_ = std::make_shared<const std::string>(text);
    } else {
      short_size_ = static_cast<std::uint8_t>(text.copy(short_text_, text.size()));
    }
  }

  operator std::string_view() const noexcept {
    return long_text_ ? std::string_view(*long_text_) : std::string_view(short_text_, short_size_);
  }
  bool operator==(const SharedLabel& other) const noexcept {
    return std::string_view(*this) == std::string_view(other);
  }

 private:
  std::shared_ptr<const std::string> long_text_;
  char short_text_[31]{};
  std::uint8_t short_size_ = 0;
};

}  // namespace threadvitals::detail
