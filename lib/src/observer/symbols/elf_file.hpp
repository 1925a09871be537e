#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "observer/base/descriptor.hpp"

namespace threadvitals::symbols {

/// An open 64-bit ELF file. It is read, never mapped, so that truncating it cannot fault the reader.
///
/// This runs in the host, so it does without libelf, which allocates whatever size a damaged file asks for.
class ElfFile {
 public:
  struct DebugLink {
    std::string name;
    std::uint32_t checksum = 0;
  };

  /// Names the file into which dwz moved what several debug files share.
  struct SharedLink {
    std::string path;
    std::string build_id;
  };

  /// Nothing unless `path` is a regular file of that kind.
  static std::optional<ElfFile> open(const std::string& path);
  /// The same for a file that is in memory. It has no descriptor, inode or checksum.
  static std::optional<ElfFile> of_bytes(std::vector<std::byte> bytes);

  int descriptor() const { return file_.get(); }
  std::uint64_t inode() const;
  /// The same only for the same build in the same, unchanged file. Empty for one in memory.
  std::string identity() const;
  /// Lowercase hex; empty if it has none.
  std::string build_id() const;
  std::optional<DebugLink> debug_link() const;
  std::optional<SharedLink> shared_link() const;
  /// The CRC-32 of the whole file, as a debug link records it.
  std::uint32_t checksum() const;

  std::span<const Elf64_Shdr> sections() const { return sections_; }
  /// Only sections with contents in this file.
  std::optional<Elf64_Shdr> section_named(std::string_view name) const;

  /// False unless all of `into` was filled.
  bool read(std::uint64_t offset, std::span<std::byte> into) const;

 private:
  ElfFile() = default;

  /// False unless it is a 64-bit ELF file.
  bool read_headers();
  /// Empty on failure.
  template <class Value>
  std::vector<Value> read_array(std::uint64_t offset, std::size_t count) const;
  /// The start of a section or segment that is small in any sound file.
  std::string read_small(std::uint64_t offset, std::uint64_t size) const;
  std::string contents_of(std::string_view section_name) const;

  base::Descriptor file_;
  /// In place of `file_`.
  std::vector<std::byte> bytes_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace threadvitals::symbols
