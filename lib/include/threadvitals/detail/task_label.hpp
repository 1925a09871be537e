// How a wrapped function keeps its label. Not for applications to name.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <threadvitals/detail/export.h>

namespace threadvitals::detail {

/// Takes no room: Asio allocates each handler, and an executor must be small to fit in an any_io_executor.
struct NoLabel {
  bool operator==(const NoLabel& /*other*/) const noexcept { return true; }
};

/// A copy of the text, cut to the limit. It allocates only for more than 40 bytes.
class THREADVITALS_EXPORT CopiedLabel {
 public:
  explicit CopiedLabel(std::string_view text) {
    if (!text.empty()) set(text);
  }
  CopiedLabel(const CopiedLabel& other) : CopiedLabel(std::string_view(other)) {}
  CopiedLabel(CopiedLabel&& other) noexcept {
    if (other.size_ == 0) return;
    bytes_ = other.bytes_;
    size_ = std::exchange(other.size_, 0);
  }
  CopiedLabel& operator=(CopiedLabel other) noexcept {
    std::swap(size_, other.size_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~CopiedLabel() {
    if (spilled()) delete[] bytes_.elsewhere;
  }

  operator std::string_view() const noexcept { return {spilled() ? bytes_.elsewhere : bytes_.here, size_}; }

 private:
  void set(std::string_view text);
  bool spilled() const noexcept { return size_ > sizeof bytes_.here; }

  std::uint32_t size_ = 0;
  union {
    char here[40];
    char* elsewhere;
  } bytes_;
};

struct LabelAndKind {
  explicit LabelAndKind(std::pair<std::string_view, std::string_view> texts)
      : label(texts.first), kind(texts.second) {}

  CopiedLabel label;
  CopiedLabel kind;
};

}  // namespace threadvitals::detail
