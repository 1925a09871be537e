#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "observer/source/core_file/core_memory.hpp"
#include "observer/source/core_file/core_notes.hpp"
#include "observer/source/core_file/file_search.hpp"

namespace threadvitals::core_file {

/// The whole memory of a recorded process. A core leaves out code and unwind tables, so those come from the
/// files that were mapped. Memory that the process could write to never does.
///
/// A file is searched for when it is first needed. Any thread may call any member.
class MappedFiles final : public source::Memory {
 public:
  /// `core` and `notes` must outlive it.
  MappedFiles(const CoreMemory& core, const CoreNotes& notes, SearchPlaces places);

  std::size_t read(std::uint64_t address, std::span<std::byte> into) const override;

  /// In order of address.
  const std::vector<source::Mapping>& mappings() const { return mappings_; }
  const SearchPlaces& places() const { return places_; }
  /// As the process named it; empty if it is not known.
  std::string program_path() const;

  /// Where the ELF file that is loaded at `address` was found; empty if there is none, or it was not.
  std::string found_path(std::uint64_t address) const;
  /// Whether an ELF file is loaded at `address`, and was not found.
  bool is_missing(std::uint64_t address) const;
  /// A sentence or two on each file that was needed so far and is wrong, missing or unchecked.
  std::vector<std::string> problems() const;

 private:
  /// One loaded ELF file.
  struct Image {
    WantedFile wanted;
    bool deleted = false;
    /// Nothing until it is needed.
    std::optional<SearchResult> search;
  };

  /// What lies behind a mapping.
  struct Backing {
    std::optional<std::size_t> image;
    bool read_only = false;
  };

  std::size_t add_file(std::size_t first);
  std::optional<Image> image_at(std::size_t first, std::vector<Elf64_Phdr>& segments) const;
  void add_anonymous_mappings();
  const Backing* backing_at(std::uint64_t address) const;
  const SearchResult& search_result(std::size_t image) const;
  std::size_t read_from_file(std::uint64_t address, std::span<std::byte> into) const;

  const CoreMemory& core_;
  const CoreNotes& notes_;
  const SearchPlaces places_;
  std::vector<source::Mapping> mappings_;
  /// One for each of `notes_.files`.
  std::vector<Backing> backings_;
  /// Guards each image's `search`, which never changes once it is set.
  mutable std::mutex mutex_;
  mutable std::vector<Image> images_;
};

}  // namespace threadvitals::core_file
