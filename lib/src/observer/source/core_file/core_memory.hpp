#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "observer/base/descriptor.hpp"
#include "observer/model/pool.hpp"
#include "observer/source/memory.hpp"

namespace threadvitals::core_file {

/// A range of the process's addresses, and where its bytes are in the core file.
struct Segment {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  /// How many of its first bytes were to be written. A truncated file has fewer.
  std::uint64_t dumped = 0;
  bool writable = false;
  bool executable = false;
};

/// A part of the core file itself.
struct FileRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// An open core file, as the memory that it holds. It is read piece by piece, and never mapped.
class CoreMemory final : public source::Memory {
 public:
  /// Throws std::runtime_error, with the cause and the next step, unless it is a core file of this processor.
  explicit CoreMemory(std::string path);

  std::size_t read(std::uint64_t address, std::span<std::byte> into) const override;
  /// Returns how many bytes the file has there.
  std::size_t read_file(std::uint64_t offset, std::span<std::byte> into) const;

  const std::string& path() const { return path_; }
  model::Time written_at() const { return written_at_; }
  std::uint64_t size() const { return size_; }
  /// The size that its headers promise.
  std::uint64_t whole_size() const { return whole_size_; }
  bool is_truncated() const { return size_ < whole_size_; }

  std::span<const FileRange> notes() const { return notes_; }
  /// In order of address, and none overlaps another.
  std::span<const Segment> segments() const { return segments_; }
  /// The one that holds `address`, or else the next one above it; null if there is none.
  const Segment* segment_from(std::uint64_t address) const;

 private:
  void open();
  void read_segments();

  std::string path_;
  base::Descriptor file_;
  model::Time written_at_;
  std::uint64_t size_ = 0;
  std::uint64_t whole_size_ = 0;
  std::vector<FileRange> notes_;
  std::vector<Segment> segments_;
};

/// Reads until `into` is full or the file ends, and returns how many bytes that was.
std::size_t read_at(int descriptor, std::uint64_t offset, std::span<std::byte> into);

/// Removes the ranges that are empty or overlap an earlier one, and puts the rest in order.
template <class Range>
void keep_disjoint(std::vector<Range>& ranges) {
  std::ranges::stable_sort(ranges, {}, &Range::start);
  std::vector<Range> kept;
  kept.reserve(ranges.size());
  for (Range& range : ranges) {
    if (range.start < range.end && (kept.empty() || kept.back().end <= range.start))
      kept.push_back(std::move(range));
  }
  ranges = std::move(kept);
}

}  // namespace threadvitals::core_file
