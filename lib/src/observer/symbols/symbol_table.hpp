#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "observer/symbols/elf_file.hpp"
#include "observer/symbols/loaded_image.hpp"

namespace threadvitals::symbols {

/// The addresses from one symbol's start up to the next symbol's.
struct SymbolRange {
  struct Symbol {
    std::uint64_t size = 0;
    std::string name;
  };

  std::uint64_t start = 0;
  std::uint64_t end = 0;
  /// Those that begin at `start`, which may be smaller than the range. An address has the name of the first
  /// that covers it.
  std::vector<Symbol> symbols;
};

/// The ranges that one table with the symbols of two would give, from what each gives for the same addresses.
/// Where both have a symbol, `first` names it.
std::vector<SymbolRange> merged_ranges(std::vector<SymbolRange> first, std::vector<SymbolRange> second);

/// The functions and variables in one ELF symbol table, which is left where it lies. Each question costs one
/// pass through a small buffer, so memory does not grow with the table. Addresses are the file's own.
class SymbolTable {
 public:
  /// `type` is SHT_SYMTAB or SHT_DYNSYM. The table is empty if the file has none. `file` must outlive it.
  SymbolTable(const ElfFile& file, std::uint32_t type);
  /// The exported symbols, from memory: all that is left of a file that cannot be opened.
  explicit SymbolTable(LoadedImage& image);

  bool empty() const { return symbol_count_ == 0; }
  /// Tells it from every other table. Empty if it is empty, or in memory.
  const std::string& identity() const { return identity_; }

  /// The ranges that hold `addresses`, which are sorted and distinct, with mangled names. Empty if the table
  /// has no function or variable, or cannot be read.
  std::vector<SymbolRange> ranges_holding(std::span<const std::uint64_t> addresses) const;

  /// `name` is mangled, and has no version.
  std::optional<std::uint64_t> address_of(std::string_view name) const;

 private:
  /// Calls `visit` for each defined function and variable. False if the table cannot be read.
  template <class Visit>
  bool visit_symbols(Visit visit) const;
  std::string name_at(std::uint32_t offset) const;
  std::vector<SymbolRange::Symbol> best_names(std::span<const Elf64_Sym> aliases) const;
  std::vector<std::uint64_t> offsets_of_name(std::string_view name) const;

  std::function<bool(std::uint64_t, std::span<std::byte>)> read_;
  std::string identity_;
  std::uint64_t symbols_at_ = 0;
  std::uint64_t symbol_count_ = 0;
  std::uint64_t names_at_ = 0;
  std::uint64_t names_size_ = 0;
};

}  // namespace threadvitals::symbols
