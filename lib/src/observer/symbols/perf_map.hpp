#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "observer/model/thread.hpp"
#include "observer/source/process_source.hpp"

namespace threadvitals::symbols {

/// Names the code that a JIT compiler has generated, from the file that it writes for `perf`. Each line is
/// `START SIZE name`, in hex. The file grows, and a line replaces the earlier ones that it overlaps.
///
/// It keeps where each line is, and no names or descriptor. A call reads only what was added since the last,
/// and of that at most the last 64 MiB. Of more than 200,000 pieces of code, the oldest are forgotten.
class PerfMap {
 public:
  /// Names the frames of `threads` that lie in no module. Without such frames, it touches no file.
  /// Returns the dump's note, if a file is there and was refused, or not all of it was used.
  std::optional<std::string> name_frames(std::span<model::Thread* const> threads,
                                         const source::ProcessSource& source);

 private:
  struct Piece {
    std::uint64_t size = 0;
    /// Where its line begins.
    std::uint64_t offset = 0;
  };

  /// Brings the index up to the file's first `size` bytes.
  void catch_up(int file, std::uint64_t size);
  void add(std::uint64_t start, Piece piece);
  void forget_older_pieces();
  /// Empty if it has none.
  std::string name_at(int file, std::uint64_t address) const;

  /// By their start. None overlap.
  std::map<std::uint64_t, Piece> pieces_;
  /// Where to read on, and whether that is inside a line which is passed over.
  std::uint64_t read_to_ = 0;
  bool skips_line_ = false;
  /// The file's first bytes, and those before `read_to_`. If they change, the file was written anew.
  std::string mark_;
  bool is_partial_ = false;
};

}  // namespace threadvitals::symbols
