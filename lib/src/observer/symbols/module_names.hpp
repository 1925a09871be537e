#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "observer/model/thread.hpp"
#include "observer/symbols/source_lines.hpp"
#include "observer/symbols/symbol_table.hpp"

namespace threadvitals::symbols {

/// Names the addresses of one module, and remembers the answers. It holds no descriptor between calls.
/// Addresses are the file's own: a frame's `module_offset`.
class ModuleNames {
 public:
  /// `files` and `image` must outlive it. `image` is null if the process is not at hand.
  ModuleNames(const ModuleFiles& files, LoadedImage* image) : files_(files), image_(image) {}

  /// Reads the lines of these addresses, in one visit to the DWARF.
  void read_lines(std::span<const std::uint64_t> addresses);

  /// Never empty: what is inlined there, then the function itself, whose name may be unknown.
  /// With `lines`, gives what `read_lines` found.
  const std::vector<Location>& locate(std::uint64_t address, bool lines);

  /// "g_accounts+24"; empty if no variable is known there.
  std::string variable_at(std::uint64_t address);

  /// Whether names were wanted, and neither the file nor a debug file could be read.
  bool lacks_files() const { return lacks_files_; }

  /// Between dumps: bounds the memory held, and looks again for files that were missing.
  void refresh();

 private:
  const SymbolIndex& symbols();

  const ModuleFiles& files_;
  LoadedImage* image_;
  std::optional<SymbolIndex> symbols_;
  bool lacks_files_ = false;
  std::unordered_map<std::uint64_t, std::vector<Location>> plain_;
  std::unordered_map<std::uint64_t, std::vector<Location>> with_lines_;
};

/// Names the frames of `threads`, and with `lines` adds the inlined ones. `modules` is indexed by
/// `Frame::module`. A frame keeps the name and the lines that it has if no others are found.
void name_frames(std::span<model::Thread* const> threads, std::span<ModuleNames* const> modules, bool lines);

}  // namespace threadvitals::symbols
