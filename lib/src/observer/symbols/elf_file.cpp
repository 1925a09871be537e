#include "observer/symbols/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <libelf.h>
#include <sys/stat.h>
#include <zlib.h>

#include "observer/base/file.hpp"
#include "observer/symbols/loaded_image.hpp"

namespace threadvitals::symbols {
namespace {

struct stat status_of_file(const base::Descriptor& file) {
  struct stat about {};
  ::fstat(file.get(), &about);
  return about;
}

template <class Matches>
const Elf64_Shdr* find_section(Elf* elf, Matches matches) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    if (header != nullptr && matches(*header)) return header;
  }
  return nullptr;
}

}  // namespace

ElfFile::ElfFile(base::Descriptor file, Elf* elf) : file_(std::move(file)), elf_(elf, elf_end) {}

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  base::Descriptor descriptor = base::open_regular(path);
  if (!descriptor) return std::nullopt;
  Elf* elf = elf_begin(descriptor.get(), ELF_C_READ, nullptr);
  ElfFile file(std::move(descriptor), elf);
  if (elf == nullptr || elf64_getehdr(elf) == nullptr) return std::nullopt;
  return file;
}

std::uint64_t ElfFile::inode() const { return status_of_file(file_).st_ino; }

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(handle(), &bytes);
  return size > 0 ? to_hex({static_cast<const std::byte*>(bytes), static_cast<std::size_t>(size)}) : "";
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(handle(), &checksum);
  if (name == nullptr) return std::nullopt;
  return DebugLink{name, checksum};
}

std::uint32_t ElfFile::checksum() const {
  std::vector<Bytef> block(65536);
  uLong sum = 0;
  off_t at = 0;
  for (ssize_t size = 0; (size = ::pread(file_.get(), block.data(), block.size(), at)) > 0; at += size) {
    sum = ::crc32_z(sum, block.data(), size);
  }
  return static_cast<std::uint32_t>(sum);
}

std::optional<Elf64_Shdr> ElfFile::section_named(std::string_view name) const {
  std::size_t names = 0;
  if (elf_getshdrstrndx(handle(), &names) != 0) return std::nullopt;
  const Elf64_Shdr* found = find_section(handle(), [&](const Elf64_Shdr& section) {
    const char* its_name = elf_strptr(handle(), names, section.sh_name);
    return section.sh_type != SHT_NOBITS && its_name != nullptr && its_name == name;
  });
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

// Straight into the vector that is kept: libelf would hold a second copy of tables this large.
template <class Value>
std::vector<Value> ElfFile::read_section(const Elf64_Shdr& section) const {
  constexpr std::uint64_t max_table_bytes = std::uint64_t{1} << 30;
  const auto file_size = static_cast<std::uint64_t>(status_of_file(file_).st_size);
  if (section.sh_size > std::min(file_size, max_table_bytes)) return {};
  std::vector<Value> values(section.sh_size / sizeof(Value));
  const std::size_t size = values.size() * sizeof(Value);
  const ssize_t got = ::pread(file_.get(), values.data(), size, static_cast<off_t>(section.sh_offset));
  if (got != static_cast<ssize_t>(size)) values.clear();
  return values;
}

ElfFile::SymbolTable ElfFile::symbol_table(std::uint32_t type) const {
  const Elf64_Shdr* table = find_section(handle(), [&](auto& section) { return section.sh_type == type; });
  const Elf64_Shdr* names = table != nullptr ? elf64_getshdr(elf_getscn(handle(), table->sh_link)) : nullptr;
  if (names == nullptr || names->sh_type != SHT_STRTAB) return {};
  return {read_section<Elf64_Sym>(*table), read_section<char>(*names)};
}

}  // namespace threadvitals::symbols
