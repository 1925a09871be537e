#pragma once

#include <elf.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "observer/source/mapping.hpp"
#include "observer/symbols/elf_file.hpp"

namespace threadvitals::core_file {

inline constexpr std::uint64_t page_bytes = 4096;

/// Where to look for the files that a core names, besides their own paths. Each may be empty.
struct SearchPlaces {
  std::string executable;
  std::string sysroot;
  std::vector<std::string> debug_directories;
  /// The last resort: returns the path of a copy of a file, or an empty one. Calls come one at a time.
  std::function<std::string(const std::string& build_id, const std::string& path)> fetch = {};
};

/// What a core tells of an ELF file that its process had loaded.
struct WantedFile {
  std::string path;
  bool is_program = false;
  /// Empty if it has none, or if the core lacks `first_page`.
  std::string build_id;
  /// Empty if the core lacks it.
  std::string first_page;
  /// The process's mappings of files, from this one's first on.
  std::span<const source::Mapping> mappings;
};

struct SearchResult {
  std::optional<symbols::ElfFile> file;
  std::string path;
  /// A sentence on each file that was in the right place and is the wrong one.
  std::vector<std::string> refusals;
};

/// Finds a file that has the build id, or failing one the same first page. If the core has neither, the file
/// must be in the right place and have segments that fit the mappings.
SearchResult search_for(const WantedFile& wanted, const SearchPlaces& places);

/// The loaded segments of the ELF file with this first page; empty if it is no such file.
std::vector<Elf64_Phdr> loaded_segments(std::string_view first_page);

std::string first_page_of(const symbols::ElfFile& file);

}  // namespace threadvitals::core_file
