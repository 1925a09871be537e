#include "observer/symbols/elf_file.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "observer/base/file.hpp"
#include "observer/symbols/loaded_image.hpp"

namespace threadvitals::symbols {
namespace {

std::string hex_of(std::string_view bytes) { return to_hex(std::as_bytes(std::span(bytes))); }

std::string build_id_among(std::string_view notes, std::uint64_t stated_alignment) {
  const std::uint64_t alignment = stated_alignment == 8 ? 8 : 4;
  const auto aligned = [&](std::uint64_t at) { return (at + alignment - 1) / alignment * alignment; };
  for (std::uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size();) {
    Elf64_Nhdr note{};
    std::memcpy(&note, notes.data() + at, sizeof note);
    const std::uint64_t name = at + sizeof note;
    const std::uint64_t content = aligned(name + note.n_namesz);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID &&
        notes.substr(name, note.n_namesz) == std::string_view(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU)) {
      return hex_of(notes.substr(content, note.n_descsz));
    }
    at = aligned(content + note.n_descsz);
  }
  return {};
}

}  // namespace

bool ElfFile::read(std::uint64_t offset, std::span<std::byte> into) const {
  if (file_)
    return ::pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset)) == std::ssize(into);
  if (offset > bytes_.size() || into.size() > bytes_.size() - offset) return false;
  std::ranges::copy(std::span(bytes_).subspan(offset, into.size()), into.begin());
  return true;
}

template <class Value>
std::vector<Value> ElfFile::read_array(std::uint64_t offset, std::size_t count) const {
  std::vector<Value> values(count);
  if (!read(offset, std::as_writable_bytes(std::span(values)))) values.clear();
  return values;
}

std::string ElfFile::read_small(std::uint64_t offset, std::uint64_t size) const {
  constexpr std::uint64_t max_bytes = 65536;
  const auto bytes = read_array<char>(offset, std::min(size, max_bytes));
  return {bytes.begin(), bytes.end()};
}

bool ElfFile::read_headers() {
  if (!read(0, std::as_writable_bytes(std::span(&header_, 1))) ||
      std::memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0 || header_.e_ident[EI_CLASS] != ELFCLASS64) {
    return false;
  }
  sections_ = read_array<Elf64_Shdr>(header_.e_shoff, header_.e_shnum);
  return true;
}

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  ElfFile file;
  file.file_ = base::open_regular(path);
  if (!file.read_headers()) return std::nullopt;
  return file;
}

std::optional<ElfFile> ElfFile::of_bytes(std::vector<std::byte> bytes) {
  ElfFile file;
  file.bytes_ = std::move(bytes);
  if (!file.read_headers()) return std::nullopt;
  return file;
}

std::uint64_t ElfFile::inode() const {
  struct stat about {};
  ::fstat(file_.get(), &about);
  return about.st_ino;
}

std::string ElfFile::identity() const {
  struct stat about {};
  if (!file_ || ::fstat(file_.get(), &about) != 0) return {};
  std::string identity = build_id();
  for (const std::uint64_t number : std::initializer_list<std::uint64_t>{
           about.st_dev, about.st_ino, static_cast<std::uint64_t>(about.st_size),
           static_cast<std::uint64_t>(about.st_ctim.tv_sec),
           static_cast<std::uint64_t>(about.st_ctim.tv_nsec)})
    identity += ' ' + std::to_string(number);
  return identity;
}

std::string ElfFile::build_id() const {
  // Sections come first, because the segments of a debug file describe the file that it was split from.
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_NOTE) continue;
    std::string id = build_id_among(read_small(section.sh_offset, section.sh_size), section.sh_addralign);
    if (!id.empty()) return id;
  }
  for (const Elf64_Phdr& segment : read_array<Elf64_Phdr>(header_.e_phoff, header_.e_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    std::string id = build_id_among(read_small(segment.p_offset, segment.p_filesz), segment.p_align);
    if (!id.empty()) return id;
  }
  return {};
}

std::string ElfFile::contents_of(std::string_view section_name) const {
  const auto section = section_named(section_name);
  return section ? read_small(section->sh_offset, section->sh_size) : std::string();
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
  // A name, padding, and the checksum.
  const std::string bytes = contents_of(".gnu_debuglink");
  DebugLink link{bytes.substr(0, bytes.find('\0'))};
  if (link.name.size() + sizeof link.checksum >= bytes.size()) return std::nullopt;
  std::memcpy(&link.checksum, bytes.data() + bytes.size() - sizeof link.checksum, sizeof link.checksum);
  return link;
}

std::optional<ElfFile::SharedLink> ElfFile::shared_link() const {
  const std::string bytes = contents_of(".gnu_debugaltlink");
  const std::size_t end = bytes.find('\0');
  if (end == std::string::npos) return std::nullopt;
  return SharedLink{bytes.substr(0, end), hex_of(bytes.substr(end + 1))};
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
  if (header_.e_shstrndx >= sections_.size()) return std::nullopt;
  const Elf64_Shdr& table = sections_[header_.e_shstrndx];
  const std::string names = read_small(table.sh_offset, table.sh_size);
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_NOBITS && section.sh_name < names.size() && &names[section.sh_name] == name) {
      return section;
    }
  }
  return std::nullopt;
}

}  // namespace threadvitals::symbols
