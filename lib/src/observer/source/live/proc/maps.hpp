#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace threadvitals::proc {

/// A line of /proc/PID/maps.
struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  bool executable = false;
  bool shared = false;
  std::uint64_t offset = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  /// A file's path without " (deleted)", a name such as "[vdso]", or empty.
  std::string path;
  bool deleted = false;
};

/// In order of address. Passes over lines that it cannot read.
std::vector<Mapping> parse_maps(std::string_view text);

/// Null if nothing is mapped there.
const Mapping* mapping_at(std::span<const Mapping> mappings, std::uint64_t address);

}  // namespace threadvitals::proc
