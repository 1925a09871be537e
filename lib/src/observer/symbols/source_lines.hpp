#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "observer/symbols/module_files.hpp"

namespace threadvitals::symbols {

/// A place in a function.
struct Location {
  std::string function;
  std::string file;
  int line = 0;
};

/// The DWARF of one module. It holds descriptors and, for a large program, hundreds of megabytes:
/// ask it everything at once, then let it go.
class SourceLines {
 public:
  /// Null if no file of the module has usable DWARF.
  static std::unique_ptr<SourceLines> open(const ModuleFiles& files);

  virtual ~SourceLines() = default;

  /// The functions inlined at `address`, innermost first, then the one that holds them.
  /// Empty if the address is not described.
  virtual std::vector<Location> locate(std::uint64_t address) = 0;
};

}  // namespace threadvitals::symbols
