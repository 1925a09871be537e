#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_set>

#include "observer/http/message.hpp"
#include "observer/model/thread.hpp"
#include "observer/render/format.hpp"

namespace threadvitals::http {

/// Refuses, before it is built, an answer in a format that is built whole, which takes about three times its
/// size. `folded` and `text` spell out each distinct stack, and `pprof` each distinct frame.
class StackTextLimit {
 public:
  StackTextLimit(render::Format format, render::Style style)
      : by_frame_(format == render::Format::pprof),
        applies_(by_frame_ || format == render::Format::folded ||
                 (format == render::Format::text && style.all)) {}

  /// Throws `TooLarge`.
  void add(std::span<const model::Frame> stack) {
    constexpr std::size_t bytes_around_a_name = 40;
    std::size_t bytes = 0;
    std::uint64_t hash = 0;
    for (const model::Frame& frame : applies_ ? stack : stack.first(0)) {
      hash = (by_frame_ ? 0 : hash * 1'000'003) + frame.address;
      if (!by_frame_ || seen_.insert(hash).second)
        bytes += frame.function.size() + frame.file.size() + bytes_around_a_name;
    }
    if (by_frame_ || seen_.insert(hash).second) bytes_ += bytes;
    if (bytes_ > std::size_t{20} << 20) throw TooLarge("20 MiB");
  }

 private:
  const bool by_frame_;
  const bool applies_;
  std::unordered_set<std::uint64_t> seen_;
  std::size_t bytes_ = 0;
};

}  // namespace threadvitals::http
