#include "observer/symbols/loaded_image.hpp"

#include <algorithm>
#include <cstring>

namespace threadvitals::symbols {

std::optional<LoadedImage> LoadedImage::at(const source::Memory& memory, std::uint64_t header) {
  constexpr std::size_t max_segments = 256;
  const auto elf = memory.read_value<Elf64_Ehdr>(header);
  if (!elf || std::memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 || elf->e_ident[EI_CLASS] != ELFCLASS64 ||
      elf->e_phentsize != sizeof(Elf64_Phdr) || elf->e_phnum > max_segments) {
    return std::nullopt;
  }
  LoadedImage image;
  image.memory_ = &memory;
  image.segments_.resize(elf->e_phnum);
  const auto table = std::as_writable_bytes(std::span(image.segments_));
  image.mark_address_ = header + elf->e_phoff;
  if (memory.read(image.mark_address_, table) != table.size()) return std::nullopt;
  image.mark_.assign(table.begin(), table.end());

  const Elf64_Phdr* first = image.segment_of_type(PT_LOAD);
  if (first == nullptr) return std::nullopt;
  image.bias_ = header - (first->p_vaddr - first->p_offset);
  image.read_notes();
  if (image.failed_reads_ != 0) return std::nullopt;
  return image;
}

void LoadedImage::read_notes() {
  constexpr std::uint64_t max_notes_size = 65536;
  Maker maker = Maker::other;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    const std::uint64_t start = bias_ + segment.p_vaddr;
    const std::uint64_t alignment = segment.p_align == 8 ? 8 : 4;
    const auto aligned = [&](std::uint64_t at) { return (at + alignment - 1) / alignment * alignment; };
    for (std::uint64_t at = 0; at + sizeof(Elf64_Nhdr) < std::min(segment.p_filesz, max_notes_size);) {
      const auto note = read<Elf64_Nhdr>(start + at);
      if (!note) return;
      const std::uint64_t name = at + sizeof(Elf64_Nhdr);
      const std::uint64_t content = aligned(name + note->n_namesz);
      const auto owner = read<std::array<char, 4>>(start + name);
      if (owner == std::array{'G', 'o', '\0', '\0'}) maker = Maker::go;
      const bool is_gnu = owner == std::to_array(ELF_NOTE_GNU);
      if (is_gnu && note->n_type == NT_GNU_ABI_TAG && maker != Maker::go) maker = Maker::glibc;
      if (is_gnu && note->n_type == NT_GNU_BUILD_ID && note->n_descsz > 0 && note->n_descsz <= 64 &&
          build_id_.empty()) {
        auto id = read_array<std::byte>(start + content, note->n_descsz);
        if (id.empty()) return;
        build_id_ = to_hex(id);
        mark_address_ = start + content;
        mark_ = std::move(id);
      }
      at = aligned(content + note->n_descsz);
    }
  }
  maker_ = maker;
}

const Elf64_Phdr* LoadedImage::segment_of_type(std::uint32_t type) const {
  const auto found =
      std::find_if(segments_.begin(), segments_.end(), [&](auto& segment) { return segment.p_type == type; });
  return found != segments_.end() ? &*found : nullptr;
}

const Elf64_Phdr* LoadedImage::segment_at(std::uint64_t address) const {
  const auto found = std::find_if(segments_.begin(), segments_.end(), [&](auto& segment) {
    return segment.p_type == PT_LOAD && address - bias_ - segment.p_vaddr < segment.p_memsz;
  });
  return found != segments_.end() ? &*found : nullptr;
}

bool LoadedImage::revisit(const source::Memory& memory) {
  memory_ = &memory;
  return mark_is_there();
}

bool LoadedImage::read(std::uint64_t address, std::span<std::byte> into) {
  // libunwind reads whole aligned words, which may stick out of either end of a segment.
  if (segment_at(address) == nullptr && segment_at(address + into.size() - 1) == nullptr) return false;
  while (!into.empty()) {
    const std::size_t offset = address % page_size;
    const auto [page, is_new] = pages_.try_emplace(address - offset);
    if (is_new && !fetch(page->first, page->second)) {
      pages_.erase(page);
      return false;
    }
    const std::size_t size = std::min(into.size(), page_size - offset);
    std::memcpy(into.data(), page->second.data() + offset, size);
    into = into.subspan(size);
    address += size;
  }
  return true;
}

bool LoadedImage::spans(std::uint64_t address, std::uint64_t size) const {
  const Elf64_Phdr* segment = segment_at(address);
  return segment != nullptr && size > 0 && segment_at(address + size - 1) == segment;
}

bool LoadedImage::fetch(std::uint64_t address, std::span<std::byte> into) {
  // The process runs on, and may have loaded another library here since the last read.
  const bool good = memory_->read(address, into) == into.size() && mark_is_there();
  if (!good) ++failed_reads_;
  return good;
}

bool LoadedImage::mark_is_there() const {
  std::vector<std::byte> now(mark_.size());
  return memory_->read(mark_address_, now) == now.size() && now == mark_;
}

std::string to_hex(std::span<const std::byte> bytes) {
  std::string text;
  for (const std::byte byte : bytes) {
    for (const int shift : {4, 0}) text += "0123456789abcdef"[std::to_integer<int>(byte >> shift) & 0xf];
  }
  return text;
}

}  // namespace threadvitals::symbols
