#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace threadvitals::source {

/// A process's memory, read so that a bad address is an error and never a fault. Any thread may read.
class Memory {
 public:
  virtual ~Memory() = default;

  /// Returns how many bytes it read before the first one that it could not.
  virtual std::size_t read(std::uint64_t address, std::span<std::byte> into) const = 0;

  template <class Value>
  std::optional<Value> read_value(std::uint64_t address) const {
    Value value{};
    if (read(address, std::as_writable_bytes(std::span(&value, 1))) != sizeof value) return std::nullopt;
    return value;
  }
};

}  // namespace threadvitals::source
