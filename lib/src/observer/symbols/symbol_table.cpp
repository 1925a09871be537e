#include "observer/symbols/symbol_table.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <memory>
#include <string_view>
#include <tuple>

namespace threadvitals::symbols {
namespace {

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

}  // namespace

SymbolIndex::SymbolIndex(ElfFile::SymbolTable table) : names_(std::move(table.names)) {
  if (names_.empty()) return;
  names_.back() = '\0';
  entries_.reserve(table.symbols.size());
  for (const Elf64_Sym& symbol : table.symbols) {
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT) continue;
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || symbol.st_name >= names_.size())
      continue;
    const auto size = std::clamp<std::uint64_t>(symbol.st_size, 1, std::numeric_limits<std::uint32_t>::max());
    entries_.push_back({symbol.st_value, static_cast<std::uint32_t>(size), symbol.st_name});
  }
  std::sort(entries_.begin(), entries_.end(), [](auto& a, auto& b) { return a.address < b.address; });
}

std::optional<SymbolIndex::Match> SymbolIndex::find(std::uint64_t address) const {
  auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                    [&](const Entry& candidate) { return candidate.address <= address; });
  if (entry == entries_.begin()) return std::nullopt;
  const std::uint64_t start = std::prev(entry)->address;
  std::string_view best;
  while (entry != entries_.begin() && (--entry)->address == start) {
    std::string_view name = &names_[entry->name];
    name = name.substr(0, name.find('@'));  // the version, as in "pthread_join@@GLIBC_2.34"
    if (address - start < entry->size && (best.empty() || obscurity(name) < obscurity(best))) best = name;
  }
  if (best.empty()) return std::nullopt;
  return Match{demangled(std::string(best)), address - start};
}

ElfFile::SymbolTable exported_symbols(LoadedImage& image) {
  const Elf64_Phdr* dynamic = image.segment_of_type(PT_DYNAMIC);
  if (dynamic == nullptr) return {};
  std::map<Elf64_Sxword, std::uint64_t> values;
  for (const Elf64_Dyn& entry :
       image.read_array<Elf64_Dyn>(image.bias() + dynamic->p_vaddr, dynamic->p_memsz / sizeof(Elf64_Dyn))) {
    values.emplace(entry.d_tag, entry.d_un.d_val);
  }
  // glibc relocates these in place, but the vDSO's stay as they were linked.
  const auto address_of = [&](Elf64_Sxword tag) {
    return image.segment_at(values[tag]) != nullptr ? values[tag] : image.bias() + values[tag];
  };
  std::uint64_t count = 0;
  if (values.contains(DT_GNU_HASH)) {
    count = count_hashed_symbols(image, address_of(DT_GNU_HASH));
  } else if (values.contains(DT_HASH)) {
    count = image.read<std::uint32_t>(address_of(DT_HASH) + 4).value_or(0);
  }
  return {image.read_array<Elf64_Sym>(address_of(DT_SYMTAB), count),
          image.read_array<char>(address_of(DT_STRTAB), values[DT_STRSZ])};
}

std::string demangled(const std::string& name) {
  // The demangler would also turn a C function named `f` into "float".
  if (!name.starts_with("_Z")) return name;
  int status = 0;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, &status), std::free);
  if (status == -1) throw std::bad_alloc();
  return plain ? plain.get() : name;
}

}  // namespace threadvitals::symbols
