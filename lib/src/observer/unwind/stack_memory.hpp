#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "observer/source/stack_copy.hpp"

namespace threadvitals::unwind {

/// A copied stack and, for a thread that still sleeps, what lies beyond the copy.
class StackMemory {
 public:
  /// `beyond` is the memory of that thread's process, or null.
  StackMemory(const source::StackCopy& copy, const source::Memory* beyond) : copy_(copy), beyond_(beyond) {}

  std::optional<std::uint64_t> word_at(std::uint64_t address) {
    last_address_ = address;
    std::uint64_t word = 0;
    const std::uint64_t offset = address - copy_.start;
    if (offset < copy_.bytes.size() && copy_.bytes.size() - offset >= sizeof word) {
      std::memcpy(&word, copy_.bytes.data() + offset, sizeof word);
      return word;
    }
    if (beyond_ == nullptr) return std::nullopt;
    went_beyond_copy_ = true;
    return beyond_->read_value<std::uint64_t>(address);
  }

  bool went_beyond_copy() const { return went_beyond_copy_; }
  /// Of the word that was last asked for.
  std::optional<std::uint64_t> last_address() const { return last_address_; }

 private:
  const source::StackCopy& copy_;
  const source::Memory* beyond_;
  bool went_beyond_copy_ = false;
  std::optional<std::uint64_t> last_address_;
};

}  // namespace threadvitals::unwind
