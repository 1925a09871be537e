#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

namespace threadvitals::source {

/// A range of a process's addresses, as on a line of /proc/PID/maps.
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

/// `mappings` is in order of address. Null if nothing is mapped there. Safe in a signal handler.
inline const Mapping* mapping_at(std::span<const Mapping> mappings, std::uint64_t address) {
  const auto found = std::partition_point(mappings.begin(), mappings.end(),
                                          [&](const Mapping& mapping) { return mapping.end <= address; });
  return found != mappings.end() && found->start <= address ? &*found : nullptr;
}

}  // namespace threadvitals::source
