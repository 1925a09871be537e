#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/model/thread.hpp"
#include "observer/source/process_source.hpp"
#include "observer/symbols/module_names.hpp"
#include "observer/symbols/perf_map.hpp"
#include "observer/unwind/unwind_rules.hpp"

namespace threadvitals::unwind {

/// One ELF file in a process, with all that has been learned about it.
struct Module {
  Module(symbols::LoadedImage loaded, source::Mapping first)
      : image(std::move(loaded)), header(std::move(first)) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  symbols::LoadedImage image;
  source::Mapping header;
  symbols::ModuleFiles files;
  UnwindRules rules{files, image};
  symbols::ModuleNames names{files, &image};
  /// Its place among the modules of the current dump, once a frame lies in it.
  std::optional<std::size_t> index;
};

/// The modules of one process. Each is read when an address first leads to it, and kept from dump to
/// dump for as long as it stays loaded.
class ModuleMap {
 public:
  explicit ModuleMap(std::vector<std::string> debug_directories,
                     std::shared_ptr<symbols::SharedTables> shared = {})
      : debug_directories_(std::move(debug_directories)), shared_(std::move(shared)) {}

  /// Begins a dump: reads the mappings afresh. `source` must last until `end`.
  void begin(const source::ProcessSource& source);
  /// Ends it: lets go of what only this dump needed.
  void end();
  /// Between dumps: lets go of all that was learnt.
  void forget() { modules_.clear(); }

  const source::Memory& memory() const { return *source_; }
  std::span<const source::Mapping> mappings() const { return mappings_; }

  /// Null if nothing is mapped there.
  const source::Mapping* mapping_at(std::uint64_t address);

  /// The module whose code or data is at `address`; null if none.
  Module* module_at(std::uint64_t address);

  /// Lists the module in this dump.
  std::size_t index_of(Module& module);
  std::span<Module* const> listed() const { return listed_; }

  /// Names the code that is in no module.
  symbols::PerfMap& perf_map() { return perf_map_; }

 private:
  Module* find_module(const source::Mapping& mapping, std::uint64_t address);
  Module* module_with_header(const source::Mapping& header);
  void locate_files(Module& module);

  std::vector<std::string> debug_directories_;
  std::shared_ptr<symbols::SharedTables> shared_;
  const source::ProcessSource* source_ = nullptr;
  std::vector<source::Mapping> mappings_;
  /// The last one found: a frame is mostly in the same one as the frame before.
  const source::Mapping* recent_ = nullptr;
  /// By the index of a mapping; null until found.
  std::vector<Module*> owners_;
  /// By the address of the ELF header.
  std::map<std::uint64_t, std::unique_ptr<Module>> modules_;
  std::vector<Module*> listed_;
  std::map<std::uint64_t, bool> devices_on_fuse_;
  symbols::PerfMap perf_map_;
};

}  // namespace threadvitals::unwind
