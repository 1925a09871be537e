#pragma once

#include <elf.h>
#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "observer/source/memory.hpp"

namespace threadvitals::symbols {

/// An ELF file as it lies in a process's memory, where it is found even if the file is deleted,
/// replaced, out of reach, or never existed, like the vDSO. Addresses are the process's.
class LoadedImage {
 public:
  /// Nothing unless a 64-bit ELF header lies at `header`.
  static std::optional<LoadedImage> at(const source::Memory& memory, std::uint64_t header);

  std::uint64_t bias() const { return bias_; }
  /// Lowercase hex; empty if it has none.
  const std::string& build_id() const { return build_id_; }

  /// Whose start-up code a program has, by its notes, which stripping leaves in place.
  enum class Maker { unknown, glibc, go, other };
  Maker maker() const { return maker_; }

  const Elf64_Phdr* segment_of_type(std::uint32_t type) const;
  const Elf64_Phdr* segment_at(std::uint64_t address) const;

  /// Whether it is still loaded where it was. Later reads go through `memory`, which must last until they
  /// end.
  bool revisit(const source::Memory& memory);
  void drop_pages() { pages_.clear(); }

  /// Fails outside the image, and once the image has been unloaded.
  bool read(std::uint64_t address, std::span<std::byte> into);

  template <class Value>
  std::optional<Value> read(std::uint64_t address) {
    Value value{};
    return read(address, std::as_writable_bytes(std::span(&value, 1))) ? std::optional(value) : std::nullopt;
  }

  /// Empty on failure.
  template <class Value>
  std::vector<Value> read_array(std::uint64_t address, std::uint64_t count) {
    if (count > max_array_bytes / sizeof(Value) || !spans(address, count * sizeof(Value))) return {};
    std::vector<Value> values(count);
    if (!fetch(address, std::as_writable_bytes(std::span(values)))) values.clear();
    return values;
  }

  /// Rises when the process's memory fails us. What was concluded meanwhile must not be remembered.
  std::uint64_t failed_reads() const { return failed_reads_; }

 private:
  static constexpr std::size_t page_size = 4096;
  static constexpr std::size_t max_array_bytes = std::size_t{256} << 20;

  void read_notes();
  bool spans(std::uint64_t address, std::uint64_t size) const;
  bool fetch(std::uint64_t address, std::span<std::byte> into);
  bool mark_is_there() const;

  const source::Memory* memory_ = nullptr;
  std::uint64_t bias_ = 0;
  std::vector<Elf64_Phdr> segments_;
  std::string build_id_;
  Maker maker_ = Maker::unknown;
  /// Bytes that tell this image from another loaded in its place: the build id, or the program headers.
  std::uint64_t mark_address_ = 0;
  std::vector<std::byte> mark_;
  std::unordered_map<std::uint64_t, std::array<std::byte, page_size>> pages_;
  std::uint64_t failed_reads_ = 0;
};

/// A build id as it is written.
std::string to_hex(std::span<const std::byte> bytes);

}  // namespace threadvitals::symbols
