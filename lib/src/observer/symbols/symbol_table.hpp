#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observer/symbols/elf_file.hpp"
#include "observer/symbols/loaded_image.hpp"

namespace threadvitals::symbols {

/// The functions and variables of one module, sorted by address.
class SymbolIndex {
 public:
  struct Match {
    /// Demangled.
    std::string name;
    std::uint64_t offset = 0;
  };

  explicit SymbolIndex(ElfFile::SymbolTable table);

  bool empty() const { return entries_.empty(); }

  /// The symbol that covers `address`, which is the file's. Never merely the nearest one: in a stripped
  /// file that is some other function.
  std::optional<Match> find(std::uint64_t address) const;

 private:
  struct Entry {
    std::uint64_t address = 0;
    std::uint32_t size = 0;
    std::uint32_t name = 0;
  };

  std::vector<Entry> entries_;
  std::vector<char> names_;
};

/// The exported symbols, from memory: all that is left of a file that cannot be opened.
ElfFile::SymbolTable exported_symbols(LoadedImage& image);

/// `name` itself unless it is a mangled C++ name.
std::string demangled(const std::string& name);

}  // namespace threadvitals::symbols
