#include "observer/symbols/shared_tables.hpp"

namespace threadvitals::symbols {

SharedTables::FrameEntries SharedTables::share(const std::string& build_id, FrameEntries entries) {
  const std::lock_guard lock(mutex_);
  auto& known = frame_entries_[build_id];
  if (FrameEntries other = known.lock()) return *other == *entries ? std::move(other) : std::move(entries);
  known = entries;
  std::erase_if(frame_entries_, [](const auto& one) { return one.second.expired(); });
  return entries;
}

SharedTables::Answers& SharedTables::answers_with_room(const SymbolTable& table, std::size_t bytes) {
  constexpr std::size_t most_bytes = std::size_t{4} << 20;
  constexpr std::size_t overhead = 256;
  if (answer_bytes_ > most_bytes) {
    answers_.clear();
    answer_bytes_ = 0;
  }
  answer_bytes_ += overhead + bytes;
  return answers_[table.identity()];
}

std::vector<SymbolRange> SharedTables::ranges_holding(const SymbolTable& table,
                                                      std::span<const std::uint64_t> addresses) {
  if (table.identity().empty()) return table.ranges_holding(addresses);
  std::vector<SymbolRange> ranges;
  std::unique_lock lock(mutex_);
  if (const auto answers = answers_.find(table.identity()); answers != answers_.end()) {
    const auto& known = answers->second.ranges;
    for (const std::uint64_t address : addresses) {
      if (!ranges.empty() && address < ranges.back().end) continue;
      const auto after = known.upper_bound(address);
      if (after == known.begin() || address >= std::prev(after)->second.end) {
        ranges.clear();
        break;
      }
      ranges.push_back(std::prev(after)->second);
    }
    if (!ranges.empty()) return ranges;
  }
  lock.unlock();
  ranges = table.ranges_holding(addresses);
  lock.lock();
  for (const SymbolRange& range : ranges) {
    std::size_t bytes = 0;
    for (const SymbolRange::Symbol& symbol : range.symbols) bytes += sizeof symbol + symbol.name.size();
    answers_with_room(table, bytes).ranges.try_emplace(range.start, range);
  }
  return ranges;
}

std::optional<std::uint64_t> SharedTables::address_of(const SymbolTable& table, const std::string& name) {
  if (table.identity().empty()) return table.address_of(name);
  std::unique_lock lock(mutex_);
  if (const auto answers = answers_.find(table.identity()); answers != answers_.end()) {
    const auto known = answers->second.addresses.find(name);
    if (known != answers->second.addresses.end()) return known->second;
  }
  lock.unlock();
  const std::optional<std::uint64_t> address = table.address_of(name);
  lock.lock();
  answers_with_room(table, name.size()).addresses.emplace(name, address);
  return address;
}

}  // namespace threadvitals::symbols
