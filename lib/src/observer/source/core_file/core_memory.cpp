#include "observer/source/core_file/core_memory.hpp"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>
#include <system_error>

#include "observer/base/file.hpp"
#include "observer/source/core_file/file_kind.hpp"

namespace threadvitals::core_file {
namespace {

constexpr std::uint64_t most_segments = 1 << 20;
constexpr std::size_t most_note_segments = 16;
/// No file or address space is larger, and sums of such numbers cannot overflow.
constexpr std::uint64_t largest_offset = std::uint64_t{1} << 60;

}  // namespace

std::size_t read_at(int descriptor, std::uint64_t offset, std::span<std::byte> into) {
  std::size_t done = 0;
  while (done < into.size() && offset < largest_offset) {
    const ssize_t size =
        ::pread(descriptor, into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
    if (size == 0 || (size < 0 && errno != EINTR)) break;
    if (size > 0) done += static_cast<std::size_t>(size);
  }
  return done;
}

CoreMemory::CoreMemory(std::string path) : path_(std::move(path)) {
  open();
  std::string start(telling_bytes, '\0');
  start.resize(read_file(0, std::as_writable_bytes(std::span(start))));
  if (const std::string problem = why_not_a_core(path_, start); !problem.empty())
    throw std::runtime_error(problem);
  read_segments();
}

void CoreMemory::open() {
  const std::string path = path_ == "-" ? "/dev/stdin" : path_;
  struct stat about {};
  if (::stat(path.c_str(), &about) == 0 && !S_ISREG(about.st_mode)) {
    throw std::runtime_error(
        path + (S_ISDIR(about.st_mode) ? " is a folder. Give the core file in it."
                                       : " is a pipe or a device, and a core file is read out of order. Save "
                                         "it to a file first."));
  }
  file_ = base::open_regular(path);
  if (!file_) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  size_ = static_cast<std::uint64_t>(about.st_size);
  written_at_ = std::chrono::system_clock::from_time_t(std::clamp<time_t>(about.st_mtime, 0, UINT32_MAX)) +
                std::chrono::nanoseconds(about.st_mtim.tv_nsec);
}

void CoreMemory::read_segments() {
  const auto load = [&](std::uint64_t offset, auto values) {
    if (read_file(offset, std::as_writable_bytes(values)) == values.size_bytes()) return;
    throw std::runtime_error(
        path_ +
        " is cut short before its list of segments, so nothing in it can be found. Copy it "
        "again, or take a new core file with more room and a higher `ulimit -c`.");
  };
  Elf64_Ehdr header{};
  load(0, std::span(&header, 1));
  if (header.e_phentsize != sizeof(Elf64_Phdr))
    throw std::runtime_error(path_ + " has a damaged header. Copy it again, or take a new core file.");

  std::uint64_t count = header.e_phnum;
  if (count == PN_XNUM) {
    // The count is in the first section header. The kernel writes that last, so a truncated core lacks it.
    // But the kernel also puts the notes, which are the first segment, right after the list.
    Elf64_Shdr section{};
    if (read_file(header.e_shoff, std::as_writable_bytes(std::span(&section, 1))) == sizeof section) {
      count = section.sh_info;
    } else {
      Elf64_Phdr first{};
      load(header.e_phoff, std::span(&first, 1));
      count = (std::min(first.p_offset, size_) - header.e_phoff) / sizeof first;
    }
  }
  if (count > most_segments) {
    throw std::runtime_error(path_ + " is damaged or cut short, or has more than " +
                             std::to_string(most_segments) + " segments. Try gdb on it.");
  }

  constexpr std::uint64_t entries_at_once = 1024;
  std::vector<Elf64_Phdr> entries;
  for (std::uint64_t done = 0; done < count; done += entries.size()) {
    entries.resize(std::min(count - done, entries_at_once));
    load(header.e_phoff + done * sizeof(Elf64_Phdr), std::span(entries));
    for (const Elf64_Phdr& entry : entries) {
      if (entry.p_offset >= largest_offset || entry.p_filesz >= largest_offset) continue;
      if (entry.p_filesz > 0) whole_size_ = std::max(whole_size_, entry.p_offset + entry.p_filesz);
      if (entry.p_type == PT_NOTE && notes_.size() < most_note_segments)
        notes_.push_back({entry.p_offset, entry.p_filesz});
      if (entry.p_type != PT_LOAD) continue;
      segments_.push_back({.start = entry.p_vaddr,
                           .end = entry.p_vaddr + entry.p_memsz,
                           .offset = entry.p_offset,
                           .dumped = std::min(entry.p_filesz, entry.p_memsz),
                           .writable = (entry.p_flags & PF_W) != 0,
                           .executable = (entry.p_flags & PF_X) != 0});
    }
  }
  keep_disjoint(segments_);
}

const Segment* CoreMemory::segment_from(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(segments_, address, {}, &Segment::end);
  return found != segments_.end() ? &*found : nullptr;
}

std::size_t CoreMemory::read_file(std::uint64_t offset, std::span<std::byte> into) const {
  return read_at(file_.get(), offset, into);
}

std::size_t CoreMemory::read(std::uint64_t address, std::span<std::byte> into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    const std::uint64_t at = address + done;
    const Segment* segment = segment_from(at);
    if (segment == nullptr || at < segment->start || at - segment->start >= segment->dumped) break;
    const std::uint64_t inside = at - segment->start;
    const std::size_t wanted = std::min(into.size() - done, segment->dumped - inside);
    const std::size_t size = read_file(segment->offset + inside, into.subspan(done, wanted));
    done += size;
    if (size < wanted) break;
  }
  return done;
}

}  // namespace threadvitals::core_file
