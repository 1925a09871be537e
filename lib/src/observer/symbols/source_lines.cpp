#include "observer/symbols/source_lines.hpp"

#include <algorithm>

#include "observer/base/fields.hpp"
#include "observer/symbols/demangle.hpp"
#include "observer/symbols/helper/limits.hpp"
#include "observer/symbols/helper_process.hpp"

namespace threadvitals::symbols {
namespace {

/// Empty if the answer ends before the chain does.
std::vector<Location> next_chain(HelperAnswer& answer) {
  const std::size_t count = base::to_number<std::size_t>(answer.next_field().value_or("")).value_or(0);
  if (count > helper::max_chain_length) return {};
  std::vector<Location> chain(count);
  for (Location& location : chain) {
    location.function = cut_name(answer.next_field().value_or(""));
    location.file = cut_name(answer.next_field().value_or(""));
    const auto line = base::to_number<int>(answer.next_field().value_or(""));
    if (!line) return {};
    location.line = *line;
  }
  return chain;
}

}  // namespace

bool has_dwarf(const std::optional<ElfFile>& file) {
  return file && (file->section_named(".debug_info") || file->section_named(".zdebug_info"));
}

SourceLines read_source_lines(const ModuleFiles& files, std::span<const std::uint64_t> addresses,
                              std::chrono::steady_clock::time_point deadline) {
  auto file = open_binary(files);
  if (!has_dwarf(file)) file = open_debug_file(files, file);
  if (!has_dwarf(file)) return {};
  std::optional<ElfFile> shared;
  if (const auto link = file->shared_link()) {
    shared = open_shared_debug_file(files, link->path, link->build_id);
    if (!shared)
      return {.failure = "its debug information needs " + cut_name(link->path) + ", which is missing"};
  }

  // The addresses are the helper's arguments, for which the kernel has only so much room.
  constexpr std::size_t max_addresses = 20'000;
  const std::size_t asked = std::min(addresses.size(), max_addresses);
  std::vector<std::string> arguments{"lines"};
  for (const std::uint64_t address : addresses.first(asked)) arguments.push_back(std::to_string(address));
  HelperAnswer answer =
      run_helper(std::move(arguments), {file->descriptor(), shared ? shared->descriptor() : -1}, deadline);

  SourceLines lines{.failure = answer.failure()};
  while (lines.chains.size() < asked) {
    std::vector<Location> chain = next_chain(answer);
    if (chain.empty()) break;
    lines.chains.push_back(std::move(chain));
  }
  if (lines.failure.empty() && lines.chains.size() < addresses.size()) {
    lines.failure = "only " + std::to_string(lines.chains.size()) + " of its addresses were looked up";
  }
  return lines;
}

}  // namespace threadvitals::symbols
