#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/symbols/symbol_table.hpp"

namespace threadvitals::symbols {

/// What processes that have loaded the same build need to read and keep only once.
///
/// Any process can claim any build id, so that alone is never trusted: symbols must come from the very same
/// file, and unwind tables must be equal. Any thread may call any member. Nothing is read under its lock, so
/// a file that hangs holds up no other.
class SharedTables {
 public:
  /// As in .eh_frame_hdr.
  struct FrameEntry {
    std::int32_t function = 0;
    std::int32_t description = 0;

    bool operator==(const FrameEntry&) const = default;
  };
  using FrameEntries = std::shared_ptr<const std::vector<FrameEntry>>;

  /// An equal table that another process has, or else the one given.
  FrameEntries share(const std::string& build_id, FrameEntries entries);

  /// As in `SymbolTable`, which is read only for what no process has asked of it yet.
  std::vector<SymbolRange> ranges_holding(const SymbolTable& table, std::span<const std::uint64_t> addresses);
  std::optional<std::uint64_t> address_of(const SymbolTable& table, const std::string& name);

 private:
  struct Answers {
    /// By their start.
    std::map<std::uint64_t, SymbolRange> ranges;
    std::map<std::string, std::optional<std::uint64_t>> addresses;
  };

  /// With `mutex_` held.
  Answers& answers_with_room(const SymbolTable& table, std::size_t bytes);

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const std::vector<FrameEntry>>> frame_entries_;
  /// By `SymbolTable::identity`.
  std::map<std::string, Answers> answers_;
  std::size_t answer_bytes_ = 0;
};

}  // namespace threadvitals::symbols
