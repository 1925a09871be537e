#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "observer/symbols/location.hpp"

namespace threadvitals::symbols::helper {

/// The DWARF of one module. libdw may crash, loop or call `exit`, so only the helper process uses this.
class DwarfLines {
 public:
  /// `shared_file` is read only if `file` refers to one. Throws std::runtime_error if either is unusable.
  static std::unique_ptr<DwarfLines> open(int file, int shared_file);

  virtual ~DwarfLines() = default;

  /// The functions inlined at `address`, innermost first, then the one that holds them, with mangled names.
  /// Never empty: an address that is not described has one location with nothing in it.
  virtual std::vector<Location> locate(std::uint64_t address) = 0;
};

}  // namespace threadvitals::symbols::helper
