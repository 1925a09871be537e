#include "observer/symbols/source_lines.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include <algorithm>
#include <map>

#include "observer/symbols/symbol_table.hpp"

namespace threadvitals::symbols {
namespace {

/// Finds the entry (DIE) whose code holds an address.
class DieRanges {
 public:
  void add(Dwarf_Die die) {
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
      // The linker leaves the code that it discarded at address 0.
      if (start != 0 && start < end) by_start_.try_emplace(start, end, die);
    }
  }

  std::optional<Dwarf_Die> holding(Dwarf_Addr address) const {
    const auto after = by_start_.upper_bound(address);
    if (after == by_start_.begin()) return std::nullopt;
    const auto& [end, die] = std::prev(after)->second;
    return address < end ? std::optional(die) : std::nullopt;
  }

 private:
  std::map<Dwarf_Addr, std::pair<Dwarf_Addr, Dwarf_Die>> by_start_;
};

std::string function_name_of(Dwarf_Die& die) {
  for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute;
    if (const char* name = dwarf_formstring(dwarf_attr_integrate(&die, kind, &attribute))) {
      return demangled(name);
    }
  }
  return {};
}

std::optional<Dwarf_Word> number_of(Dwarf_Die& die, unsigned kind) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, kind, &attribute), &number) != 0) return std::nullopt;
  return number;
}

void set_call_site(Dwarf_Die& unit, Dwarf_Die& inlined, Location& caller) {
  Dwarf_Files* files = nullptr;
  const auto index = number_of(inlined, DW_AT_call_file);
  if (!index || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return;
  if (const char* file = dwarf_filesrc(files, *index, nullptr, nullptr)) caller.file = file;
  caller.line = static_cast<int>(number_of(inlined, DW_AT_call_line).value_or(0));
}

std::optional<Dwarf_Die> child_holding(Dwarf_Die& scope, Dwarf_Addr address) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address) == 1) return child;
  }
  return std::nullopt;
}

class DwarfLines final : public SourceLines {
 public:
  explicit DwarfLines(ElfFile file) : file_(std::move(file)), dwarf_(begin(file_)) {}

  bool load(const ModuleFiles& files) {
    if (!dwarf_ || !attach_shared_file(files)) return false;
    // Not by .debug_aranges, which Clang leaves out.
    std::size_t header_size = 0;
    for (Dwarf_Off at = 0, next = 0;
         dwarf_nextcu(dwarf_.get(), at, &next, &header_size, nullptr, nullptr, nullptr) == 0; at = next) {
      Dwarf_Die unit;
      if (dwarf_offdie(dwarf_.get(), at + header_size, &unit) != nullptr) units_.add(unit);
    }
    return true;
  }

  std::vector<Location> locate(std::uint64_t address) override {
    auto unit = units_.holding(address);
    if (!unit) return {};
    // Built from the outermost function inwards.
    std::vector<Location> chain(1);
    auto scope = functions_of(*unit).holding(address);
    if (scope) chain.back().function = function_name_of(*scope);
    while (scope && (scope = child_holding(*scope, address))) {
      if (dwarf_tag(&*scope) != DW_TAG_inlined_subroutine) continue;
      set_call_site(*unit, *scope, chain.back());
      chain.push_back({.function = function_name_of(*scope)});
    }
    if (Dwarf_Line* line = dwarf_getsrc_die(&*unit, address)) {
      if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) chain.back().file = file;
      dwarf_lineno(line, &chain.back().line);
    }
    std::reverse(chain.begin(), chain.end());
    return chain;
  }

 private:
  using Session = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

  static Session begin(const ElfFile& file) {
    return {dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end};
  }

  /// Left to itself, libdw would open whatever path the file names, a FIFO or a device included.
  bool attach_shared_file(const ModuleFiles& files) {
    const char* path = nullptr;
    const void* id = nullptr;
    const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &path, &id);
    if (size <= 0) return size == 0;
    shared_file_ = open_shared_debug_file(
        files, path, to_hex({static_cast<const std::byte*>(id), static_cast<std::size_t>(size)}));
    if (shared_file_) shared_ = begin(*shared_file_);
    if (shared_) dwarf_setalt(dwarf_.get(), shared_.get());
    return shared_ != nullptr;
  }

  const DieRanges& functions_of(Dwarf_Die& unit) {
    const auto [functions, is_new] = functions_.try_emplace(dwarf_dieoffset(&unit));
    if (is_new) {
      std::vector<Dwarf_Die> found;
      const auto keep = [](Dwarf_Die* function, void* into) -> int {
        static_cast<std::vector<Dwarf_Die>*>(into)->push_back(*function);
        return DWARF_CB_OK;
      };
      dwarf_getfuncs(&unit, keep, &found, 0);
      for (const Dwarf_Die& function : found) functions->second.add(function);
    }
    return functions->second;
  }

  ElfFile file_;
  std::optional<ElfFile> shared_file_;
  Session shared_{nullptr, dwarf_end};
  Session dwarf_;
  DieRanges units_;
  std::map<Dwarf_Off, DieRanges> functions_;
};

}  // namespace

std::unique_ptr<SourceLines> SourceLines::open(const ModuleFiles& files) {
  auto file = open_binary(files);
  if (!file || !file->section_named(".debug_info")) file = open_debug_file(files, file);
  if (!file) return nullptr;
  auto lines = std::make_unique<DwarfLines>(std::move(*file));
  if (!lines->load(files)) return nullptr;
  return lines;
}

}  // namespace threadvitals::symbols
