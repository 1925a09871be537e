#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observer/symbols/mini_debug_info.hpp"
#include "observer/symbols/module_files.hpp"
#include "observer/symbols/symbol_table.hpp"

namespace threadvitals::symbols {

/// The symbols of one module, from the best table that it has. It keeps only those that were asked for, and
/// holds no descriptor between calls. Addresses are the file's own.
class ModuleSymbols {
 public:
  struct Match {
    /// Demangled.
    std::string_view name;
    std::uint64_t offset = 0;
  };

  /// `files` and `image` must outlive it. `image` is null if the process is not at hand.
  ModuleSymbols(const ModuleFiles& files, LoadedImage* image) : files_(files), image_(image) {}

  /// Looks up those of `addresses` that are not known yet, in one pass over the table.
  void load(std::vector<std::uint64_t> addresses);

  /// The symbol that covers `address`. Never merely the nearest one: in a stripped file that is some other
  /// function.
  std::optional<Match> find(std::uint64_t address);

  std::optional<std::uint64_t> address_of(std::string_view symbol);

  /// Whether symbols were wanted, and neither the file nor a debug file could be read.
  bool lacks_files() const { return lacks_files_; }
  /// Whether some answers were made without the module's files, or without its memory.
  bool has_provisional_answers() const { return !provisional_.ranges.empty(); }
  /// Roughly the memory that it holds.
  std::size_t bytes() const { return lasting_.bytes + provisional_.bytes; }

  /// Why its `.gnu_debugdata` was wanted and could not be used, as a phrase; otherwise empty.
  const std::string& mini_debug_info_problem() const { return mini_debug_info_.problem(); }

  void drop_unused_tables() { mini_debug_info_.drop_if_unused(); }
  void forget_provisional_answers();
  void forget_all();

 private:
  struct Answers {
    /// By their start.
    std::map<std::uint64_t, SymbolRange> ranges;
    std::map<std::string, std::optional<std::uint64_t>, std::less<>> addresses;
    std::size_t bytes = 0;
  };

  enum class Source { reliable, lacks_files, lacks_memory };

  /// Calls `ask` with each table, best first, until it returns true. The exported symbols and those of
  /// `.gnu_debugdata` are two halves of one table, so it is called with both.
  Source ask_tables(const std::function<bool(const SymbolTable&)>& ask);
  const SymbolRange* known_range(std::uint64_t address) const;

  const ModuleFiles& files_;
  LoadedImage* image_;
  MiniDebugInfo mini_debug_info_;
  Answers lasting_;
  Answers provisional_;
  bool lacks_files_ = false;
};

}  // namespace threadvitals::symbols
