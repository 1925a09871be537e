#include "observer/unwind/frame_table.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

namespace threadvitals::unwind {

FrameTable::FrameTable(symbols::LoadedImage& image, const symbols::ModuleFiles& files) {
  std::optional<Entries> entries = read_sorted_header(image);
  entries_ = std::make_shared<const Entries>(entries ? std::move(*entries) : index_section(image, files));
  if (files.shared) entries_ = files.shared->share(image.build_id(), entries_);
}

std::optional<FrameTable::Entries> FrameTable::read_sorted_header(symbols::LoadedImage& image) {
  struct Header {
    std::uint8_t version, pointer_encoding, count_encoding, table_encoding;
    std::int32_t pointer;
    std::uint32_t count;
  };
  const Elf64_Phdr* segment = image.segment_of_type(PT_GNU_EH_FRAME);
  if (segment == nullptr) return std::nullopt;
  base_ = image.bias() + segment->p_vaddr;
  const auto header = image.read<Header>(base_);
  if (!header || header->version != 1 || (header->pointer_encoding & 7) != DW_EH_PE_udata4 ||
      header->count_encoding != DW_EH_PE_udata4 ||
      header->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
    return std::nullopt;
  }
  return image.read_array<Entry>(base_ + sizeof(Header), header->count);
}

// Statically linked programs have no header, and only the file says where the section is.
FrameTable::Entries FrameTable::index_section(symbols::LoadedImage& image,
                                              const symbols::ModuleFiles& files) {
  const auto binary = symbols::open_binary(files);
  const auto section = binary ? binary->section_named(".eh_frame") : std::nullopt;
  if (!section) return {};
  base_ = image.bias() + section->sh_addr;
  const auto bytes = image.read_array<std::byte>(base_, section->sh_size);

  // Assemblers write a function's start as 32 bits relative to the field. An entry written otherwise
  // is indexed wrongly but never misused, because the unwinder checks the range in the FDE itself.
  struct Record {
    std::uint32_t length, parent;
    std::int32_t start;
  } record{};
  Entries entries;
  for (std::size_t at = 0; at + sizeof record <= bytes.size(); at += sizeof record.length + record.length) {
    std::memcpy(&record, bytes.data() + at, sizeof record);
    if (record.length == 0 || record.parent == 0) continue;
    entries.push_back({static_cast<std::int32_t>(at + offsetof(Record, start) + record.start),
                       static_cast<std::int32_t>(at)});
  }
  std::ranges::sort(entries, {}, &Entry::function);
  return entries;
}

const FrameTable::Entry* FrameTable::entry_for(std::uint64_t address) const {
  const auto offset = static_cast<std::int64_t>(address - base_);
  const auto after = std::partition_point(entries_->begin(), entries_->end(),
                                          [&](Entry entry) { return entry.function <= offset; });
  return after == entries_->begin() ? nullptr : &*std::prev(after);
}

const FrameTable::Entry* FrameTable::described_before(const Entry& entry) const {
  const Entry* best = nullptr;
  for (const Entry& other : *entries_) {
    if (other.description < entry.description && (best == nullptr || other.description > best->description)) {
      best = &other;
    }
  }
  return best;
}

}  // namespace threadvitals::unwind
