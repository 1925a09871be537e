#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/symbols/location.hpp"
#include "observer/symbols/module_files.hpp"

namespace threadvitals::symbols {

struct SourceLines {
  /// For each address in turn: the functions inlined there, innermost first, then the one that holds them.
  /// None is empty. After a failure there are fewer than addresses, and without DWARF there are none.
  std::vector<std::vector<Location>> chains;
  /// As a clause; empty if all went well, or the module has no DWARF.
  std::string failure;
};

bool has_dwarf(const std::optional<ElfFile>& file);

/// Has the helper process read a module's DWARF, which can take seconds and hundreds of megabytes.
SourceLines read_source_lines(const ModuleFiles& files, std::span<const std::uint64_t> addresses,
                              std::chrono::steady_clock::time_point deadline);

}  // namespace threadvitals::symbols
