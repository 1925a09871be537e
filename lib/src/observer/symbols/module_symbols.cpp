#include "observer/symbols/module_symbols.hpp"

#include <algorithm>
#include <limits>

#include "observer/symbols/demangle_all.hpp"
#include "observer/symbols/shared_tables.hpp"

namespace threadvitals::symbols {

ModuleSymbols::Source ModuleSymbols::ask_tables(const std::function<bool(const SymbolTable&)>& ask) {
  const auto binary = open_binary(files_);
  if (binary && ask(SymbolTable(*binary, SHT_SYMTAB))) return Source::reliable;
  const auto debug = open_debug_file(files_, binary);
  if (debug && ask(SymbolTable(*debug, SHT_SYMTAB))) return Source::reliable;
  if (binary) {
    // Memory has the same table, which matters only if the file has lost its sections.
    const SymbolTable exported(*binary, SHT_DYNSYM);
    bool answered = ask(exported);
    if (const auto packed = mini_debug_info_.open(*binary)) answered |= ask(SymbolTable(*packed, SHT_SYMTAB));
    if (answered || !exported.empty()) return Source::reliable;
  }
  const std::uint64_t failed_reads = image_ != nullptr ? image_->failed_reads() : 0;
  if (image_ != nullptr) ask(SymbolTable(*image_));
  if (!binary && files_.path.starts_with('/')) return Source::lacks_files;
  return image_ != nullptr && image_->failed_reads() != failed_reads ? Source::lacks_memory
                                                                     : Source::reliable;
}

const SymbolRange* ModuleSymbols::known_range(std::uint64_t address) const {
  for (const Answers* answers : {&lasting_, &provisional_}) {
    const auto after = answers->ranges.upper_bound(address);
    if (after != answers->ranges.begin() && address < std::prev(after)->second.end) {
      return &std::prev(after)->second;
    }
  }
  return nullptr;
}

void ModuleSymbols::load(std::vector<std::uint64_t> addresses) {
  std::erase_if(addresses, [&](std::uint64_t address) { return known_range(address) != nullptr; });
  if (addresses.empty()) return;
  std::sort(addresses.begin(), addresses.end());
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());

  std::vector<SymbolRange> ranges;
  const Source source = ask_tables([&](const SymbolTable& table) {
    ranges = merged_ranges(std::move(ranges), files_.shared ? files_.shared->ranges_holding(table, addresses)
                                                            : table.ranges_holding(addresses));
    return !ranges.empty();
  });
  if (ranges.empty()) ranges.push_back({.start = 0, .end = std::numeric_limits<std::uint64_t>::max()});
  std::vector<std::string*> names;
  for (SymbolRange& range : ranges) {
    for (SymbolRange::Symbol& symbol : range.symbols) names.push_back(&symbol.name);
  }
  demangle_all(names);

  lacks_files_ = lacks_files_ || source == Source::lacks_files;
  Answers& answers = source == Source::reliable ? lasting_ : provisional_;
  for (const std::string* name : names) answers.bytes += sizeof(SymbolRange::Symbol) + name->size();
  answers.bytes += ranges.size() * sizeof(SymbolRange);
  for (SymbolRange& range : ranges) {
    const std::uint64_t start = range.start;
    answers.ranges.insert_or_assign(start, std::move(range));
  }
}

std::optional<ModuleSymbols::Match> ModuleSymbols::find(std::uint64_t address) {
  if (known_range(address) == nullptr) load({address});
  const SymbolRange* range = known_range(address);
  if (range == nullptr) return std::nullopt;
  const std::uint64_t offset = address - range->start;
  for (const SymbolRange::Symbol& symbol : range->symbols) {
    if (offset < symbol.size) return Match{symbol.name, offset};
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ModuleSymbols::address_of(std::string_view symbol) {
  for (const Answers* answers : {&lasting_, &provisional_}) {
    const auto known = answers->addresses.find(symbol);
    if (known != answers->addresses.end()) return known->second;
  }
  std::optional<std::uint64_t> address;
  const Source source = ask_tables([&](const SymbolTable& table) {
    if (!address)
      address =
          files_.shared ? files_.shared->address_of(table, std::string(symbol)) : table.address_of(symbol);
    return address.has_value();
  });
  (address || source == Source::reliable ? lasting_ : provisional_).addresses.emplace(symbol, address);
  return address;
}

void ModuleSymbols::forget_provisional_answers() {
  provisional_ = {};
  lacks_files_ = false;
}

void ModuleSymbols::forget_all() {
  forget_provisional_answers();
  lasting_ = {};
}

}  // namespace threadvitals::symbols
