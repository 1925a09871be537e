#include "observer/symbols/symbol_table.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>
#include <tuple>

#include "observer/symbols/demangle.hpp"

namespace threadvitals::symbols {
namespace {

constexpr std::uint64_t max_table_bytes = std::uint64_t{1} << 30;
constexpr std::uint64_t buffer_bytes = 65536;
constexpr std::uint64_t highest_address = std::numeric_limits<std::uint64_t>::max();

/// Among aliases, the least is the one that programmers write: `read`, not `__GI___libc_read`.
auto obscurity(std::string_view name) { return std::tuple(name.find_first_not_of('_'), name.size(), name); }

/// The dynamic section gives no count, but the GNU hash table's last chain ends at the last symbol.
std::uint64_t count_hashed_symbols(LoadedImage& image, std::uint64_t table) {
  struct Header {
    std::uint32_t buckets, first_symbol, filter_words, shift;
  };
  const auto header = image.read<Header>(table);
  if (!header) return 0;
  const std::uint64_t buckets_at = table + sizeof(Header) + std::uint64_t{8} * header->filter_words;
  const auto buckets = image.read_array<std::uint32_t>(buckets_at, header->buckets);
  if (buckets.empty()) return 0;
  const std::uint64_t chains_at = buckets_at + 4 * buckets.size();
  const std::uint64_t last_chain = *std::max_element(buckets.begin(), buckets.end());
  constexpr std::uint64_t max_chain = 4096;
  for (auto symbol = last_chain; symbol >= header->first_symbol && symbol < last_chain + max_chain;
       ++symbol) {
    const auto hash = image.read<std::uint32_t>(chains_at + 4 * (symbol - header->first_symbol));
    if (!hash) break;
    if ((*hash & 1U) != 0) return symbol + 1;
  }
  return 0;
}

/// As std::lower_bound, for addresses that are not empty. Symbols come in no order, so that function's
/// branches would be mispredicted, and take most of a pass's time.
std::size_t count_below(std::span<const std::uint64_t> addresses, std::uint64_t limit) {
  std::size_t first = 0;
  for (std::size_t size = addresses.size(); size > 1; size -= size / 2) {
    first += addresses[first + size / 2] < limit ? size / 2 : 0;
  }
  return first + (addresses[first] < limit ? 1 : 0);
}

/// What a pass learns of the symbols that start above one wanted address, and not above the next.
struct Gap {
  void add(const Elf64_Sym& symbol) {
    // A linker that folds identical functions can give one of them thousands of names.
    constexpr std::size_t max_aliases = 32;
    lowest = std::min(lowest, symbol.st_value);
    if (symbol.st_value < highest) return;
    if (symbol.st_value > highest) at_highest.clear();
    highest = symbol.st_value;
    if (at_highest.size() < max_aliases) at_highest.push_back(symbol);
  }

  std::uint64_t lowest = highest_address;
  std::uint64_t highest = 0;
  std::vector<Elf64_Sym> at_highest;
};

}  // namespace

std::vector<SymbolRange> merged_ranges(std::vector<SymbolRange> first, std::vector<SymbolRange> second) {
  if (first.empty()) return second;
  if (second.empty()) return first;
  std::vector<SymbolRange> merged;
  // No symbol of either table starts inside the overlap of two ranges.
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end();) {
    SymbolRange overlap{.start = std::max(a->start, b->start), .end = std::min(a->end, b->end)};
    if (overlap.start < overlap.end) {
      if (a->start == overlap.start) overlap.symbols = a->symbols;
      if (b->start == overlap.start)
        overlap.symbols.insert(overlap.symbols.end(), b->symbols.begin(), b->symbols.end());
      merged.push_back(std::move(overlap));
    }
    ++(a->end < b->end ? a : b);
  }
  return merged;
}

SymbolTable::SymbolTable(const ElfFile& file, std::uint32_t type)
    : read_([&file](std::uint64_t at, std::span<std::byte> into) { return file.read(at, into); }) {
  const auto sections = file.sections();
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != type || table.sh_link >= sections.size()) continue;
    const Elf64_Shdr& names = sections[table.sh_link];
    if (names.sh_type != SHT_STRTAB || std::max(table.sh_size, names.sh_size) > max_table_bytes) continue;
    symbols_at_ = table.sh_offset;
    symbol_count_ = table.sh_size / sizeof(Elf64_Sym);
    names_at_ = names.sh_offset;
    names_size_ = names.sh_size;
    identity_ = file.identity();
    if (!identity_.empty()) identity_ += ' ' + std::to_string(type);
    return;
  }
}

SymbolTable::SymbolTable(LoadedImage& image)
    : read_([&image](std::uint64_t at, std::span<std::byte> into) {
        // Unlike `read`, this keeps no pages.
        const auto bytes = image.read_array<std::byte>(at, into.size());
        std::copy(bytes.begin(), bytes.end(), into.begin());
        return !bytes.empty();
      }) {
  const Elf64_Phdr* dynamic = image.segment_of_type(PT_DYNAMIC);
  if (dynamic == nullptr) return;
  std::map<Elf64_Sxword, std::uint64_t> values;
  const std::uint64_t entries = std::min(dynamic->p_memsz, buffer_bytes) / sizeof(Elf64_Dyn);
  for (const Elf64_Dyn& entry : image.read_array<Elf64_Dyn>(image.bias() + dynamic->p_vaddr, entries)) {
    values.emplace(entry.d_tag, entry.d_un.d_val);
  }
  // glibc relocates these in place, but the vDSO's stay as they were linked.
  const auto place_of = [&](Elf64_Sxword tag) {
    return image.segment_at(values[tag]) != nullptr ? values[tag] : image.bias() + values[tag];
  };
  if (values.contains(DT_GNU_HASH)) {
    symbol_count_ = count_hashed_symbols(image, place_of(DT_GNU_HASH));
  } else if (values.contains(DT_HASH)) {
    symbol_count_ = image.read<std::uint32_t>(place_of(DT_HASH) + 4).value_or(0);
  }
  symbol_count_ = std::min(symbol_count_, max_table_bytes / sizeof(Elf64_Sym));
  symbols_at_ = place_of(DT_SYMTAB);
  names_at_ = place_of(DT_STRTAB);
  names_size_ = std::min(values[DT_STRSZ], max_table_bytes);
}

template <class Visit>
bool SymbolTable::visit_symbols(Visit visit) const {
  std::vector<Elf64_Sym> buffer(std::min(symbol_count_, buffer_bytes / sizeof(Elf64_Sym)));
  for (std::uint64_t done = 0; done < symbol_count_; done += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), symbol_count_ - done));
    if (!read_(symbols_at_ + done * sizeof(Elf64_Sym), std::as_writable_bytes(std::span(buffer))))
      return false;
    for (const Elf64_Sym& symbol : buffer) {
      constexpr unsigned wanted_types = 1U << STT_FUNC | 1U << STT_GNU_IFUNC | 1U << STT_OBJECT;
      if ((wanted_types >> ELF64_ST_TYPE(symbol.st_info) & 1U) == 0) continue;
      if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS && symbol.st_name < names_size_) {
        visit(symbol);
      }
    }
  }
  return true;
}

std::string SymbolTable::name_at(std::uint32_t offset) const {
  // One byte more than a name may have, so that a longer one is seen to be cut.
  std::string bytes(std::min<std::uint64_t>(max_name_bytes + 1, names_size_ - offset), '\0');
  if (!read_(names_at_ + offset, std::as_writable_bytes(std::span(bytes)))) return {};
  // A version may follow, as in "pthread_join@@GLIBC_2.34".
  return bytes.substr(0, std::strcspn(bytes.c_str(), "@"));
}

std::vector<SymbolRange::Symbol> SymbolTable::best_names(std::span<const Elf64_Sym> aliases) const {
  std::vector<SymbolRange::Symbol> all;
  for (const Elf64_Sym& alias : aliases) {
    all.push_back({std::max<std::uint64_t>(alias.st_size, 1), name_at(alias.st_name)});
  }
  std::sort(all.begin(), all.end(), [](auto& a, auto& b) { return obscurity(a.name) < obscurity(b.name); });
  // A worse name matters only if it covers more.
  std::vector<SymbolRange::Symbol> best;
  for (SymbolRange::Symbol& symbol : all) {
    if (!symbol.name.empty() && (best.empty() || symbol.size > best.back().size)) {
      best.push_back(std::move(symbol));
    }
  }
  return best;
}

std::vector<SymbolRange> SymbolTable::ranges_holding(std::span<const std::uint64_t> addresses) const {
  if (addresses.empty()) return {};
  // Gap `i` ends at address `i`, and the last gap lies above them all.
  std::vector<Gap> gaps(addresses.size() + 1);
  const auto add = [&](const Elf64_Sym& symbol) {
    gaps[count_below(addresses, symbol.st_value)].add(symbol);
  };
  if (!visit_symbols(add)) return {};

  std::vector<SymbolRange> ranges;
  bool has_symbols = false;
  for (const Gap& gap : gaps) {
    if (gap.at_highest.empty()) {
      if (ranges.empty()) ranges.push_back({.start = 0, .end = highest_address});
      continue;
    }
    has_symbols = true;
    if (!ranges.empty()) ranges.back().end = gap.lowest;
    if (&gap != &gaps.back()) ranges.push_back({gap.highest, highest_address, best_names(gap.at_highest)});
  }
  if (!has_symbols) ranges.clear();
  return ranges;
}

// The linker lets a name share the end of a longer one, so a match may begin anywhere.
std::vector<std::uint64_t> SymbolTable::offsets_of_name(std::string_view name) const {
  constexpr std::size_t max_matches = 65536;
  std::vector<std::uint64_t> offsets;
  std::string buffer;
  for (std::uint64_t at = 0; at < names_size_ && offsets.size() < max_matches; at += buffer_bytes) {
    // The pieces overlap, so that each match lies in one of them, with the byte that follows it.
    buffer.resize(std::min(buffer_bytes + name.size(), names_size_ - at));
    if (!read_(names_at_ + at, std::as_writable_bytes(std::span(buffer)))) break;
    const char* last = &buffer.back();
    for (const char* next = buffer.data();; ++next) {
      next = static_cast<const char*>(::memmem(next, last - next, name.data(), name.size()));
      if (next == nullptr) break;
      if (next[name.size()] == '\0' || next[name.size()] == '@')
        offsets.push_back(at + (next - buffer.data()));
    }
  }
  return offsets;
}

std::optional<std::uint64_t> SymbolTable::address_of(std::string_view name) const {
  if (name.empty()) return std::nullopt;
  const std::vector<std::uint64_t> offsets = offsets_of_name(name);
  if (offsets.empty()) return std::nullopt;
  std::optional<std::uint64_t> address;
  // Local symbols come first in a table, so a global one of the same name wins.
  visit_symbols([&](const Elf64_Sym& symbol) {
    if (std::binary_search(offsets.begin(), offsets.end(), symbol.st_name)) address = symbol.st_value;
  });
  return address;
}

}  // namespace threadvitals::symbols
