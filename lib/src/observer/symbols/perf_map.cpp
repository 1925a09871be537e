#include "observer/symbols/perf_map.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <unordered_map>
#include <vector>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/symbols/demangle.hpp"

namespace threadvitals::symbols {
namespace {

constexpr std::uint64_t max_bytes_per_call = std::uint64_t{64} << 20;
constexpr std::size_t max_pieces = 200'000;
/// Each frame has its own copy of its name, and this keeps a dump's most frames within 64 MiB.
constexpr std::size_t max_generated_name_bytes = 256;

struct PerfMapLine {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string_view name;
};

std::optional<PerfMapLine> parse_perf_map_line(std::string_view text) {
  const auto start = base::to_number<std::uint64_t>(base::take_word(text), 16);
  const auto size = base::to_number<std::uint64_t>(base::take_word(text), 16);
  const std::size_t name = text.find_first_not_of(" \t");
  if (!start || !size || *start + *size <= *start || name == std::string_view::npos) return std::nullopt;
  return PerfMapLine{*start, *size, text.substr(name)};
}

/// Fewer bytes at the end of the file, and none on failure.
std::string bytes_at(int file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(::pread(file, bytes.data(), size, static_cast<off_t>(offset)), 0));
  return bytes;
}

std::string mark_of(int file, std::uint64_t end) {
  const std::uint64_t size = std::min<std::uint64_t>(end, 256);
  return bytes_at(file, 0, size) + bytes_at(file, end - size, size);
}

/// Anyone may have put a file in /tmp. This is a phrase; empty if the file is to be believed.
std::string why_distrusted(const struct stat& file, const source::PerfMapPlace& place) {
  // A server may have begun it as root.
  if (file.st_uid != place.user && file.st_uid != 0) {
    return "it belongs to user " + std::to_string(file.st_uid) + ", and the process runs as user " +
           std::to_string(place.user);
  }
  // Some file systems keep whole seconds.
  if (std::chrono::system_clock::to_time_t(place.process_start) - 1 > file.st_mtime) {
    return "it is older than the process";
  }
  return {};
}

/// Calls `visit(frame, address)` for each frame outside any module.
template <class Visit>
void visit_generated_frames(std::span<model::Thread* const> threads, Visit visit) {
  for (model::Thread* thread : threads) {
    for (model::Frame& frame : thread->frames) {
      // A return address may already belong to the next function.
      const bool exact = &frame == &thread->frames.front() || frame.interrupted;
      if (!frame.module) visit(frame, frame.address - (exact ? 0 : 1));
    }
  }
}

}  // namespace

void PerfMap::add(std::uint64_t start, Piece piece) {
  auto first = pieces_.lower_bound(start);
  if (first != pieces_.begin() && start - std::prev(first)->first < std::prev(first)->second.size) --first;
  while (first != pieces_.end() && first->first < start + piece.size) first = pieces_.erase(first);
  pieces_.emplace_hint(first, start, piece);
  if (pieces_.size() > max_pieces) forget_older_pieces();
}

void PerfMap::forget_older_pieces() {
  std::vector<std::uint64_t> offsets;
  offsets.reserve(pieces_.size());
  for (const auto& [start, piece] : pieces_) offsets.push_back(piece.offset);
  const auto oldest_kept = offsets.begin() + std::ssize(offsets) / 4;
  std::ranges::nth_element(offsets, oldest_kept);
  std::erase_if(pieces_, [&](const auto& entry) { return entry.second.offset < *oldest_kept; });
  is_partial_ = true;
}

void PerfMap::catch_up(int file, std::uint64_t size) {
  if (size < read_to_ || mark_of(file, read_to_) != mark_) *this = PerfMap();
  if (size - read_to_ > max_bytes_per_call) {
    // The lines in between may have replaced any that is known.
    pieces_.clear();
    read_to_ = size - max_bytes_per_call;
    skips_line_ = is_partial_ = true;
  }
  constexpr std::size_t block_bytes = 65536;
  while (read_to_ < size) {
    const std::string block = bytes_at(file, read_to_, std::min<std::uint64_t>(block_bytes, size - read_to_));
    std::string_view lines = std::string_view(block).substr(0, block.rfind('\n') + 1);
    const bool is_overlong = lines.empty();
    // The last line is still being written.
    if (is_overlong && block.size() < block_bytes) break;
    if (is_overlong) lines = block;
    while (!lines.empty()) {
      const std::string_view text = base::take_until(lines, '\n');
      const auto line = skips_line_ ? std::nullopt : parse_perf_map_line(text);
      if (line) add(line->start, {.size = line->size, .offset = read_to_});
      read_to_ += text.size() + (is_overlong ? 0 : 1);
      skips_line_ = is_overlong;
    }
  }
  mark_ = mark_of(file, read_to_);
}

std::string PerfMap::name_at(int file, std::uint64_t address) const {
  const auto after = pieces_.upper_bound(address);
  if (after == pieces_.begin()) return {};
  const auto& [start, piece] = *std::prev(after);
  if (address - start >= piece.size) return {};
  const std::string bytes = bytes_at(file, piece.offset, 2 * max_generated_name_bytes);
  const auto line = parse_perf_map_line(std::string_view(bytes).substr(0, bytes.find('\n')));
  // The file may have been written anew just now.
  if (!line || line->start != start || line->size != piece.size) return {};
  return cut_name(line->name, max_generated_name_bytes);
}

std::optional<std::string> PerfMap::name_frames(std::span<model::Thread* const> threads,
                                                const source::ProcessSource& source) {
  std::unordered_map<std::uint64_t, std::string> names;
  visit_generated_frames(threads, [&](model::Frame&, std::uint64_t address) { names.try_emplace(address); });
  const auto place = names.empty() ? std::nullopt : source.perf_map_place();
  if (!place) return std::nullopt;

  const auto refusal = [&](const std::string& reason) {
    return "Generated code has no names, because " + place->path + " is not used: " + reason + '.';
  };
  const base::Descriptor file = base::open_regular(place->root + place->path, O_NOFOLLOW);
  struct stat about {};
  if (!file || ::fstat(file.get(), &about) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    return refusal(errno == EINVAL ? "it is not a regular file" : std::generic_category().message(errno));
  }
  if (const std::string reason = why_distrusted(about, *place); !reason.empty()) return refusal(reason);

  catch_up(file.get(), about.st_size);
  bool lacks_names = false;
  for (auto& [address, name] : names) {
    name = name_at(file.get(), address);
    lacks_names |= name.empty();
  }
  visit_generated_frames(
      threads, [&](model::Frame& frame, std::uint64_t address) { frame.function = names[address]; });
  if (!lacks_names || !is_partial_) return std::nullopt;
  return "Some generated code has no name, perhaps because only the newest part of " + place->path +
         " is used: at most 64 MiB, and 200,000 functions.";
}

}  // namespace threadvitals::symbols
