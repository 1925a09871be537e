#pragma once

#include <elf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observer/base/descriptor.hpp"

struct Elf;

namespace threadvitals::symbols {

/// An open 64-bit ELF file. It is read, never mapped, so that truncating it cannot fault the reader.
class ElfFile {
 public:
  struct DebugLink {
    std::string name;
    std::uint32_t checksum = 0;
  };

  struct SymbolTable {
    std::vector<Elf64_Sym> symbols;
    std::vector<char> names;
  };

  /// Nothing unless `path` is a regular file of that kind.
  static std::optional<ElfFile> open(const std::string& path);

  Elf* handle() const { return elf_.get(); }
  std::uint64_t inode() const;
  /// Lowercase hex; empty if it has none.
  std::string build_id() const;
  std::optional<DebugLink> debug_link() const;
  /// The CRC-32 of the whole file, as a debug link records it.
  std::uint32_t checksum() const;

  /// Only sections with contents in this file.
  std::optional<Elf64_Shdr> section_named(std::string_view name) const;
  /// Of type SHT_SYMTAB or SHT_DYNSYM; empty if it has none, or a damaged one.
  SymbolTable symbol_table(std::uint32_t type) const;

 private:
  ElfFile(base::Descriptor file, Elf* elf);

  template <class Value>
  std::vector<Value> read_section(const Elf64_Shdr& section) const;

  base::Descriptor file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

}  // namespace threadvitals::symbols
