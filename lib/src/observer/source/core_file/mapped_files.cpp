#include "observer/source/core_file/mapped_files.hpp"

#include <algorithm>

#include "observer/symbols/loaded_image.hpp"

namespace threadvitals::core_file {
namespace {

constexpr std::size_t most_images = 8192;

/// The segment that the loader put at `mapping`; null for a gap between two.
const Elf64_Phdr* segment_behind(const source::Mapping& mapping, std::span<const Elf64_Phdr> segments,
                                 std::uint64_t bias) {
  const auto found = std::ranges::find_if(segments, [&](const Elf64_Phdr& segment) {
    const std::uint64_t start = bias + segment.p_vaddr;
    return start < mapping.end && mapping.start < start + segment.p_filesz &&
           start - segment.p_offset == mapping.start - mapping.offset;
  });
  return found != segments.end() ? &*found : nullptr;
}

}  // namespace

MappedFiles::MappedFiles(const CoreMemory& core, const CoreNotes& notes, SearchPlaces places)
    : core_(core),
      notes_(notes),
      places_(std::move(places)),
      mappings_(notes.files),
      backings_(notes.files.size()) {
  for (std::size_t next = 0; next < notes.files.size();) next = add_file(next);
  add_anonymous_mappings();
  for (source::Mapping& mapping : mappings_) {
    // gdb writes no segment for what it leaves out, so there the file's own flags stand.
    const Segment* segment = core_.segment_from(mapping.start);
    if (segment != nullptr && segment->start <= mapping.start) mapping.executable = segment->executable;
  }
}

/// Also gives its `segments`. Nothing if the mapping is not known to begin an ELF file.
std::optional<MappedFiles::Image> MappedFiles::image_at(std::size_t first,
                                                        std::vector<Elf64_Phdr>& segments) const {
  const std::span<const source::Mapping> rest = std::span(notes_.files).subspan(first);
  const source::Mapping& header = rest.front();
  if (header.offset != 0 || images_.size() == most_images) return std::nullopt;
  Image image{.wanted = {.path = header.path, .first_page = std::string(page_bytes, '\0'), .mappings = rest},
              .deleted = header.deleted};
  WantedFile& wanted = image.wanted;
  const source::Mapping* entry = source::mapping_at(notes_.files, notes_.entry);
  wanted.is_program = entry != nullptr && entry->path == header.path;

  if (core_.read(header.start, std::as_writable_bytes(std::span(wanted.first_page))) == page_bytes) {
    segments = loaded_segments(wanted.first_page);
    if (segments.empty()) return std::nullopt;
    if (const auto loaded = symbols::LoadedImage::at(core_, header.start))
      wanted.build_id = loaded->build_id();
    if (wanted.build_id.empty() || wanted.is_program) image.search = search_for(wanted, places_);
    return image;
  }
  // The page was cut off or filtered out, or this is a data file. A loaded file has several mappings.
  if (rest.size() < 2 || rest[1].path != header.path) return std::nullopt;
  wanted.first_page.clear();
  image.search = search_for(wanted, places_);
  if (image.search->file) segments = loaded_segments(first_page_of(*image.search->file));
  if (!image.search->file && image.search->refusals.empty() && !wanted.is_program) return std::nullopt;
  return image;
}

/// Completes the mappings of one file, and returns the index of the next file's first.
std::size_t MappedFiles::add_file(std::size_t first) {
  std::vector<Elf64_Phdr> segments;
  std::optional<Image> image = image_at(first, segments);
  // A core records no inodes. But a file with no build id is later known by its inode, so it gets that of the
  // file that was found. The rest get one that no file has.
  const bool found = image && image->search && image->search->file;
  const std::uint64_t inode = found ? image->search->file->inode() : UINT64_MAX;
  const source::Mapping& header = notes_.files[first];
  std::uint64_t bias = 0, end = header.end;
  if (!segments.empty()) {
    bias = header.start - (segments.front().p_vaddr - segments.front().p_offset);
    end = bias + segments.back().p_vaddr + segments.back().p_memsz;
  }

  std::size_t index = first;
  do {
    source::Mapping& mapping = mappings_[index];
    const Elf64_Phdr* segment = segment_behind(mapping, segments, bias);
    mapping.device = first + 1;
    mapping.inode = inode;
    // Nor does it record which mappings are shared. Any may be, but those of a loaded file.
    mapping.shared = !image;
    mapping.executable = segment != nullptr && (segment->p_flags & PF_X) != 0;
    if (image) backings_[index] = {images_.size(), segment != nullptr && (segment->p_flags & PF_W) == 0};
    ++index;
  } while (index < mappings_.size() && mappings_[index].path == header.path && mappings_[index].start < end);
  if (image) images_.push_back(std::move(*image));
  return index;
}

void MappedFiles::add_anonymous_mappings() {
  for (const Segment& segment : core_.segments()) {
    const auto file = std::ranges::upper_bound(notes_.files, segment.start, {}, &source::Mapping::end);
    if (file != notes_.files.end() && file->start < segment.end) continue;
    mappings_.push_back(
        {.start = segment.start, .end = segment.end, .path = segment.start == notes_.vdso ? "[vdso]" : ""});
  }
  std::ranges::sort(mappings_, {}, &source::Mapping::start);
}

const MappedFiles::Backing* MappedFiles::backing_at(std::uint64_t address) const {
  const source::Mapping* mapping = source::mapping_at(notes_.files, address);
  const Backing* backing = mapping != nullptr ? &backings_[mapping - notes_.files.data()] : nullptr;
  return backing != nullptr && backing->image ? backing : nullptr;
}

const SearchResult& MappedFiles::search_result(std::size_t image) const {
  const std::lock_guard lock(mutex_);
  std::optional<SearchResult>& search = images_[image].search;
  if (!search) search = search_for(images_[image].wanted, places_);
  return *search;
}

std::size_t MappedFiles::read_from_file(std::uint64_t address, std::span<std::byte> into) const {
  const Backing* backing = backing_at(address);
  if (backing == nullptr || !backing->read_only) return 0;
  const std::optional<symbols::ElfFile>& file = search_result(*backing->image).file;
  if (!file) return 0;
  const source::Mapping& mapping = *source::mapping_at(notes_.files, address);
  into = into.first(std::min(into.size(), mapping.end - address));
  const std::size_t size = read_at(file->descriptor(), mapping.offset + (address - mapping.start), into);
  // The rest of a file's last page reads as zeroes.
  const std::size_t padding = std::min(into.size() - size, (0 - (address + size)) % page_bytes);
  std::ranges::fill(into.subspan(size, padding), std::byte{});
  return size + padding;
}

std::size_t MappedFiles::read(std::uint64_t address, std::span<std::byte> into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    std::size_t size = core_.read(address + done, into.subspan(done));
    if (size == 0) size = read_from_file(address + done, into.subspan(done));
    if (size == 0) break;
    done += size;
  }
  return done;
}

std::string MappedFiles::program_path() const {
  const source::Mapping* entry = source::mapping_at(notes_.files, notes_.entry);
  return entry != nullptr ? entry->path : "";
}

std::string MappedFiles::found_path(std::uint64_t address) const {
  const Backing* backing = backing_at(address);
  return backing != nullptr ? search_result(*backing->image).path : "";
}

bool MappedFiles::is_missing(std::uint64_t address) const {
  const Backing* backing = backing_at(address);
  return backing != nullptr && !search_result(*backing->image).file;
}

std::vector<std::string> MappedFiles::problems() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> problems;
  std::string unchecked;
  for (const Image& image : images_) {
    if (!image.search) continue;
    const WantedFile& wanted = image.wanted;
    problems.insert(problems.end(), image.search->refusals.begin(), image.search->refusals.end());
    if (!image.search->file) {
      problems.push_back(wanted.path +
                         (wanted.build_id.empty() ? "" : " (build id " + wanted.build_id + ')') +
                         (image.deleted ? " was deleted while the process ran" : " was not found") +
                         ", so stacks may end in it and its frames lack names. Give a copy with " +
                         (wanted.is_program ? "--executable." : "--sysroot or --debug-dir."));
    } else if (wanted.first_page.empty()) {
      unchecked += (unchecked.empty() ? "" : ", ") + wanted.path.substr(wanted.path.rfind('/') + 1);
    }
  }
  if (!unchecked.empty()) {
    problems.push_back(
        "The core file lacks the build ids of these, so they are matched only by their paths and "
        "the sizes of their segments: " +
        unchecked + '.');
  }
  return problems;
}

}  // namespace threadvitals::core_file
