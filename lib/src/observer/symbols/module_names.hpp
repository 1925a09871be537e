#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "observer/model/thread.hpp"
#include "observer/symbols/location.hpp"
#include "observer/symbols/module_symbols.hpp"

namespace threadvitals::symbols {

/// How a note on a failure to read lines begins.
constexpr std::string_view missing_lines_note = "Lines are missing for ";
/// Part of each note on a module whose symbol table could not be read. Such a note begins with its path.
constexpr std::string_view only_exported_names_note = ", so only its exported functions have names.";

/// Names the addresses of one module, and remembers the answers. It holds no descriptor between calls.
/// Addresses are the file's own: a frame's `module_offset`.
///
/// An address in a function or variable that is new to it costs a pass over the module's symbol table.
/// So give many addresses to `read_names` first.
class ModuleNames {
 public:
  /// `files` and `image` must outlive it. `image` is null if the process is not at hand.
  ModuleNames(const ModuleFiles& files, LoadedImage* image) : files_(files), symbols_(files, image) {}

  /// Reads the names of these addresses, in one pass.
  void read_names(std::vector<std::uint64_t> addresses) { symbols_.load(std::move(addresses)); }

  /// Reads the lines of these addresses, in one visit to the DWARF. If that fails, returns a note that says
  /// why.
  std::optional<std::string> read_lines(std::vector<std::uint64_t> addresses,
                                        std::chrono::steady_clock::time_point deadline);

  /// Never empty: what is inlined there, then the function itself, whose name may be unknown.
  /// With `lines`, gives what `read_lines` found.
  const std::vector<Location>& locate(std::uint64_t address, bool lines);

  /// "g_accounts+24"; empty if no variable is known there.
  std::string variable_at(std::uint64_t address);

  /// Where the variable or function of that name is. A C++ name must be mangled, and no name has a version.
  /// The first call for a name reads the module's symbol tables with all their names.
  std::optional<std::uint64_t> address_of(std::string_view symbol) { return symbols_.address_of(symbol); }

  /// Whether names were wanted, and neither the file nor a debug file could be read.
  bool lacks_files() const { return symbols_.lacks_files(); }

  /// A dump's note on a symbol table that the file has and that could not be used.
  std::optional<std::string> note_on_names() const;

  /// Between dumps: bounds the memory held, and looks again for files that were missing.
  void refresh();

 private:
  using Chains = std::unordered_map<std::uint64_t, std::vector<Location>>;

  const std::vector<Location>& remember(Chains& chains, std::uint64_t address, std::vector<Location> chain);

  const ModuleFiles& files_;
  ModuleSymbols symbols_;
  Chains plain_;
  Chains with_lines_;
  /// Roughly the memory that those two hold.
  std::size_t bytes_ = 0;
};

/// Names the frames of `threads`, and with `lines` adds the inlined ones. `modules` is indexed by
/// `Frame::module`. A frame keeps the name and the lines that it has if no others are found.
/// Returns the dump's notes on what had to be left out.
std::vector<std::string> name_frames(std::span<model::Thread* const> threads,
                                     std::span<ModuleNames* const> modules, bool lines);

}  // namespace threadvitals::symbols
