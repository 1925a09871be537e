#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>

namespace threadvitals::pool {

/// A view of a key, made ready for look-up before the lock is taken.
///
/// Two words that may overlap cover a key of up to 16 bytes, as most are. Such a key is hashed and compared
/// with no call.
class HashedKey {
 public:
  explicit HashedKey(std::string_view text) noexcept : text_(text) {
    const std::size_t size = text.size();
    if (size > 16) {
      first_ = std::hash<std::string_view>()(text);
    } else if (size >= 8) {
      read_ends<std::uint64_t>();
    } else if (size >= 4) {
      read_ends<std::uint32_t>();
    } else if (size >= 2) {
      read_ends<std::uint16_t>();
    } else if (size == 1) {
      read_ends<std::uint8_t>();
    }
    hash_ = mix(mix(first_ + size) ^ last_);
  }

  std::string_view text() const noexcept { return text_; }
  std::size_t hash() const noexcept { return hash_; }

  bool operator==(const HashedKey& other) const noexcept {
    return first_ == other.first_ && last_ == other.last_ && text_.size() == other.text_.size() &&
           (text_.size() <= 16 || text_ == other.text_);
  }

 private:
  template <class Word>
  void read_ends() noexcept {
    Word first = 0;
    Word last = 0;
    std::memcpy(&first, text_.data(), sizeof first);
    std::memcpy(&last, text_.data() + text_.size() - sizeof last, sizeof last);
    first_ = first;
    last_ = last;
  }

  /// Folds a wide product, so that every bit reaches the low ones, which choose the bucket.
  static std::uint64_t mix(std::uint64_t bits) noexcept {
    const __uint128_t product = __uint128_t{bits} * 0x9e37'79b9'7f4a'7c15;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  }

  std::string_view text_;
  std::uint64_t first_ = 0;
  std::uint64_t last_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace threadvitals::pool
