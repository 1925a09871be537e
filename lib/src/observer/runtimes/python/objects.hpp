#pragma once

#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observer/runtimes/python/layout.hpp"

namespace threadvitals::runtimes::python {

/// The start of a structure, read at once. What lies outside it reads as zero.
struct Record {
  std::array<std::byte, 256> bytes{};

  template <class Value = std::uint64_t>
  Value at(std::uint64_t offset) const {
    Value value{};
    if (offset <= bytes.size() - sizeof value) std::memcpy(&value, &bytes[offset], sizeof value);
    return value;
  }
};

/// Reads Python's objects, in memory that may hold anything and may change at any time.
///
/// All reading draws on one allowance and fails once that is spent, so no walk through them goes on for ever.
class Objects {
 public:
  /// `memory` must outlive it. The allowance is in bytes.
  Objects(const source::Memory& memory, const Layout& layout, std::size_t allowance)
      : memory_(memory), layout_(layout), allowance_(allowance) {}

  /// False if the allowance does not cover it.
  bool spend(std::size_t bytes);
  /// Returns how many bytes it read.
  std::size_t read(std::uint64_t address, std::span<std::byte> into);
  /// Zeros stand for what cannot be read.
  Record record(std::uint64_t address);
  std::uint64_t word(std::uint64_t address);

  /// "_thread.lock", for an object's record; empty if it is no object.
  const std::string& type_of(const Record& object);

  /// A `str` as UTF-8, cut to about `most_bytes`.
  std::optional<std::string> text(std::uint64_t address, std::size_t most_bytes);
  std::optional<std::vector<std::uint8_t>> bytes(std::uint64_t address);

  struct Entry {
    /// 0 if all the keys are strings. An `int` is its own hash.
    std::uint64_t hash = 0;
    std::uint64_t key = 0;
    std::uint64_t value = 0;
  };
  /// Of a `dict` that is not an instance's.
  std::vector<Entry> entries(std::uint64_t dictionary);
  /// These return 0 if there is none.
  std::uint64_t item(std::uint64_t dictionary, std::string_view key);
  std::uint64_t attribute(std::uint64_t instance, std::string_view name);

 private:
  struct Class {
    std::uint64_t flags = 0, basic_size = 0, shared_keys = 0;
  };

  std::vector<Entry> entries_of_keys(std::uint64_t keys);
  /// `values` is the array that goes with shared keys, or 0 if the keys have their values.
  std::uint64_t look_up(std::uint64_t keys, std::uint64_t values, std::string_view key);

  const source::Memory& memory_;
  const Layout layout_;
  std::size_t allowance_;
  std::map<std::uint64_t, std::string> type_names_;
  std::map<std::uint64_t, Class> classes_;
  /// Where a name is among the keys that a class's instances share. Those are only ever added to.
  std::map<std::pair<std::uint64_t, std::string>, std::size_t> shared_indexes_;
};

/// The line of the instruction at `index`, by a code object's table of locations; 0 if it has none.
int line_in(std::span<const std::uint8_t> table, int first_line, std::uint64_t index);

}  // namespace threadvitals::runtimes::python
