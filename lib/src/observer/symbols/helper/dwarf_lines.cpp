#include "observer/symbols/helper/dwarf_lines.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include <algorithm>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "observer/symbols/helper/limits.hpp"

namespace threadvitals::symbols::helper {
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
      return name;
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

/// It is never ended: the process exits instead.
Dwarf* begin_dwarf(int file) {
  Dwarf* dwarf = dwarf_begin(file, DWARF_C_READ);
  if (dwarf == nullptr) {
    throw std::runtime_error(std::string("its debug information cannot be read (") + dwarf_errmsg(-1) + ")");
  }
  return dwarf;
}

class LibdwLines final : public DwarfLines {
 public:
  LibdwLines(int file, int shared_file) {
    Dwarf* dwarf = begin_dwarf(file);
    const char* path = nullptr;
    const void* id = nullptr;
    if (dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) > 0) dwarf_setalt(dwarf, begin_dwarf(shared_file));
    // Not by .debug_aranges, which Clang leaves out.
    std::size_t header_size = 0;
    for (Dwarf_Off at = 0, next = 0;
         dwarf_nextcu(dwarf, at, &next, &header_size, nullptr, nullptr, nullptr) == 0; at = next) {
      Dwarf_Die unit;
      if (dwarf_offdie(dwarf, at + header_size, &unit) != nullptr) units_.add(unit);
    }
  }

  std::vector<Location> locate(std::uint64_t address) override {
    auto unit = units_.holding(address);
    // Built from the outermost function inwards.
    std::vector<Location> chain(1);
    if (!unit) return chain;
    auto scope = functions_of(*unit).holding(address);
    if (scope) chain.back().function = function_name_of(*scope);
    while (scope && (scope = child_holding(*scope, address))) {
      if (dwarf_tag(&*scope) != DW_TAG_inlined_subroutine) continue;
      // Past the limit, the innermost function replaces the one that called it.
      if (chain.size() == max_chain_length) {
        chain.pop_back();
      } else {
        set_call_site(*unit, *scope, chain.back());
      }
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

  DieRanges units_;
  std::map<Dwarf_Off, DieRanges> functions_;
};

}  // namespace

std::unique_ptr<DwarfLines> DwarfLines::open(int file, int shared_file) {
  return std::make_unique<LibdwLines>(file, shared_file);
}

}  // namespace threadvitals::symbols::helper
