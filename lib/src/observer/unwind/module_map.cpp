#include "observer/unwind/module_map.hpp"

namespace threadvitals::unwind {
namespace {

bool same_file(const source::Mapping& a, const source::Mapping& b) {
  return a.device == b.device && a.inode == b.inode;
}

bool may_hold_image(const source::Mapping& mapping) {
  // Reading a device's memory can have effects.
  return (mapping.inode != 0 && !mapping.path.starts_with("/dev/")) ||
         mapping.path.starts_with("/dev/shm/") || mapping.path == "[vdso]";
}

}  // namespace

void ModuleMap::begin(const source::ProcessSource& source) {
  end();
  source_ = &source;
  mappings_ = source.mappings();
  owners_.assign(mappings_.size(), nullptr);

  // After dlclose or exec, another file may lie where a known one did.
  std::erase_if(modules_, [&](const auto& entry) {
    const source::Mapping* header = source::mapping_at(mappings_, entry.first);
    Module& module = *entry.second;
    if (header == nullptr || !same_file(*header, module.header) || !module.image.revisit(source)) return true;
    module.header = *header;
    return false;
  });
  for (auto& [address, module] : modules_) {
    locate_files(*module);
    module->rules.refresh();
    module->names.refresh();
  }
}

void ModuleMap::end() {
  for (auto& [address, module] : modules_) {
    module->image.drop_pages();
    module->index.reset();
  }
  listed_.clear();
  recent_ = nullptr;
  mappings_ = std::vector<source::Mapping>();
  owners_ = std::vector<Module*>();
}

const source::Mapping* ModuleMap::mapping_at(std::uint64_t address) {
  if (recent_ == nullptr || address < recent_->start || address >= recent_->end) {
    recent_ = source::mapping_at(mappings_, address);
  }
  return recent_;
}

Module* ModuleMap::module_at(std::uint64_t address) {
  const source::Mapping* mapping = mapping_at(address);
  if (mapping == nullptr) return nullptr;
  Module*& owner = owners_[mapping - mappings_.data()];
  if (owner == nullptr) owner = find_module(*mapping, address);
  return owner != nullptr && owner->image.segment_at(address) != nullptr ? owner : nullptr;
}

Module* ModuleMap::find_module(const source::Mapping& mapping, std::uint64_t address) {
  std::ptrdiff_t index = &mapping - mappings_.data();
  // Zeroed variables overflow from a file's last mapping into an anonymous one.
  const bool anonymous = !may_hold_image(mapping);
  if (anonymous && (index == 0 || mappings_[--index].end != mapping.start)) return nullptr;
  const source::Mapping& file = mappings_[index];
  if (!may_hold_image(file)) return nullptr;

  // Several segments of a small file can start in its first page, so offset 0 alone does not mark the
  // header: the right one also puts this mapping where it is.
  constexpr std::ptrdiff_t max_mappings_per_file = 64;
  for (const auto stop = std::max<std::ptrdiff_t>(index - max_mappings_per_file, 0); index >= stop; --index) {
    const source::Mapping& header = mappings_[index];
    if (header.offset != 0 || !same_file(header, file) || !may_hold_image(header)) continue;
    Module* module = module_with_header(header);
    const Elf64_Phdr* segment = module != nullptr ? module->image.segment_at(address) : nullptr;
    if (segment == nullptr) continue;
    const std::uint64_t file_start = module->image.bias() + segment->p_vaddr - segment->p_offset;
    if (file_start == file.start - file.offset) return module;
  }
  return nullptr;
}

Module* ModuleMap::module_with_header(const source::Mapping& header) {
  if (const auto known = modules_.find(header.start); known != modules_.end()) return known->second.get();
  auto image = symbols::LoadedImage::at(*source_, header.start);
  if (!image) return nullptr;
  auto module = std::make_unique<Module>(std::move(*image), header);
  locate_files(*module);
  return (modules_[header.start] = std::move(module)).get();
}

void ModuleMap::locate_files(Module& module) {
  const source::Mapping& header = module.header;
  source::FilePlaces places = source_->places_of(header);
  const auto [on_fuse, is_new] = devices_on_fuse_.try_emplace(header.device, false);
  if (is_new && !places.root.empty() && header.inode != 0)
    on_fuse->second = symbols::is_on_fuse(source_->pid(), header.device);
  module.files = {.path = header.path,
                  .build_id = module.image.build_id(),
                  .inode = header.inode,
                  .root = std::move(places.root),
                  .links = std::move(places.links),
                  .debug_directories = debug_directories_,
                  .shared = shared_,
                  .is_on_fuse = on_fuse->second};
}

std::size_t ModuleMap::index_of(Module& module) {
  if (!module.index) {
    listed_.push_back(&module);
    module.index = listed_.size() - 1;
  }
  return *module.index;
}

}  // namespace threadvitals::unwind
