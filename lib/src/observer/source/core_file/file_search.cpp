#include "observer/source/core_file/file_search.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "observer/source/core_file/core_memory.hpp"

#include "observer/source/registers.hpp"

namespace threadvitals::core_file {
namespace {

/// A separate debug file has its program's build id and headers, but not its code.
bool lacks_code(const symbols::ElfFile& file) {
  return std::ranges::any_of(file.sections(), [](const Elf64_Shdr& section) {
    return (section.sh_flags & SHF_EXECINSTR) != 0 && section.sh_type == SHT_NOBITS;
  });
}

bool fits_mappings(const symbols::ElfFile& file, const WantedFile& wanted) {
  const std::vector<Elf64_Phdr> segments = loaded_segments(first_page_of(file));
  if (segments.empty()) return false;
  const std::uint64_t bias = wanted.mappings.front().start - (segments[0].p_vaddr - segments[0].p_offset);
  return std::ranges::all_of(segments, [&](const Elf64_Phdr& segment) {
    if (segment.p_filesz == 0) return true;
    const std::uint64_t first = bias + segment.p_vaddr, last = first + segment.p_filesz - 1;
    const source::Mapping* begins = source::mapping_at(wanted.mappings, first);
    const source::Mapping* ends = source::mapping_at(wanted.mappings, last);
    return begins != nullptr && ends != nullptr && ends->path == wanted.path &&
           first - begins->start + begins->offset == segment.p_offset &&
           ends->end - last <= source::largest_page_bytes;
  });
}

/// As a phrase; empty if it is the file.
std::string difference(const symbols::ElfFile& file, const WantedFile& wanted) {
  if (lacks_code(file)) return "it is a debug file, which has no code";
  if (!wanted.build_id.empty()) {
    const std::string id = file.build_id();
    if (id == wanted.build_id) return {};
    return "it has " + (id.empty() ? "no build id" : "build id " + id) + ", and the core file has " +
           wanted.build_id;
  }
  if (!wanted.first_page.empty())
    return first_page_of(file) == wanted.first_page ? "" : "its headers differ from those in the core file";
  return fits_mappings(file, wanted) ? "" : "its segments differ from those in the core file";
}

/// The places where a file with the wrong contents is worth a word.
std::vector<std::string> expected_paths(const WantedFile& wanted, const SearchPlaces& places) {
  std::vector<std::string> paths{places.sysroot + wanted.path};
  if (wanted.is_program && !places.executable.empty()) paths.insert(paths.begin(), places.executable);
  return paths;
}

std::vector<std::string> further_paths(const WantedFile& wanted, const SearchPlaces& places) {
  const std::string name = wanted.path.substr(wanted.path.rfind('/') + 1);
  std::vector<std::string> paths{wanted.path};
  if (!places.sysroot.empty()) paths.push_back(places.sysroot + '/' + name);
  if (!places.executable.empty()) {
    // A program that was started through the loader is not the one that the core calls its program.
    paths.push_back(places.executable);
    paths.push_back(std::filesystem::path(places.executable).replace_filename(name));
  }
  for (const std::string& folder : places.debug_directories) {
    paths.push_back(folder + wanted.path);
    if (wanted.build_id.size() > 2) {
      const std::string by_id =
          folder + "/.build-id/" + wanted.build_id.substr(0, 2) + '/' + wanted.build_id.substr(2);
      paths.insert(paths.end(), {by_id, by_id + ".debug"});
    }
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      paths.push_back(entry->path());
    }
  }
  return paths;
}

}  // namespace

std::vector<Elf64_Phdr> loaded_segments(std::string_view first_page) {
  Elf64_Ehdr header{};
  if (first_page.size() < sizeof header || !first_page.starts_with(ELFMAG)) return {};
  std::memcpy(&header, first_page.data(), sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phoff > first_page.size()) return {};
  std::vector<Elf64_Phdr> segments;
  first_page.remove_prefix(header.e_phoff);
  for (int left = header.e_phnum; left > 0 && first_page.size() >= sizeof(Elf64_Phdr); --left) {
    Elf64_Phdr segment{};
    first_page.remove_prefix(first_page.copy(reinterpret_cast<char*>(&segment), sizeof segment));
    if (segment.p_type == PT_LOAD) segments.push_back(segment);
  }
  return segments;
}

std::string first_page_of(const symbols::ElfFile& file) {
  std::string page(page_bytes, '\0');
  read_at(file.descriptor(), 0, std::as_writable_bytes(std::span(page)));
  return page;
}

SearchResult search_for(const WantedFile& wanted, const SearchPlaces& places) {
  SearchResult result;
  const auto finds_among = [&](const std::vector<std::string>& paths, bool expected) {
    for (const std::string& path : paths) {
      auto file = symbols::ElfFile::open(path);
      if (!file) continue;
      const std::string problem = difference(*file, wanted);
      if (problem.empty()) {
        result.file = std::move(file);
        result.path = path;
        return true;
      }
      if (!expected) continue;
      result.refusals.push_back(path);
      result.refusals.back() += " does not match the core file, and is not used: " + problem + '.';
    }
    return false;
  };
  if (!finds_among(expected_paths(wanted, places), true) && !wanted.first_page.empty())
    finds_among(further_paths(wanted, places), false);
  if (!result.file && places.fetch && !wanted.build_id.empty())
    finds_among({places.fetch(wanted.build_id, wanted.path)}, false);
  return result;
}

}  // namespace threadvitals::core_file
