#include "observer/source/live/proc/maps.hpp"

#include <sys/sysmacros.h>

#include <algorithm>
#include <optional>

#include "observer/base/fields.hpp"

namespace threadvitals::proc {
namespace {

std::optional<source::Mapping> parse_mapping(std::string_view line) {
  const auto start = base::to_number<std::uint64_t>(base::take_until(line, '-'), 16);
  const auto end = base::to_number<std::uint64_t>(base::take_word(line), 16);
  const std::string_view access = base::take_word(line);
  const auto offset = base::to_number<std::uint64_t>(base::take_word(line), 16);
  std::string_view device = base::take_word(line);
  const auto device_major = base::to_number<unsigned>(base::take_until(device, ':'), 16);
  const auto device_minor = base::to_number<unsigned>(device, 16);
  const auto inode = base::to_number<std::uint64_t>(base::take_word(line));
  if (!start || !end || *end <= *start || access.size() != 4 || !offset || !device_major || !device_minor ||
      !inode) {
    return std::nullopt;
  }

  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  constexpr std::string_view deleted_mark = " (deleted)";
  const bool deleted = line.ends_with(deleted_mark);
  if (deleted) line.remove_suffix(deleted_mark.size());
  return source::Mapping{.start = *start,
                         .end = *end,
                         .executable = access[2] == 'x',
                         .shared = access[3] == 's',
                         .offset = *offset,
                         .device = makedev(*device_major, *device_minor),
                         .inode = *inode,
                         .path = std::string(line),
                         .deleted = deleted};
}

}  // namespace

std::vector<source::Mapping> parse_maps(std::string_view text) {
  std::vector<source::Mapping> mappings;
  while (!text.empty()) {
    auto mapping = parse_mapping(base::take_until(text, '\n'));
    if (!mapping) continue;
    // The file is read a page at a time while the process runs: a later line supersedes what it overlaps.
    while (!mappings.empty() && mappings.back().end > mapping->start) mappings.pop_back();
    mappings.push_back(std::move(*mapping));
  }
  return mappings;
}

}  // namespace threadvitals::proc
