#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "observer/symbols/loaded_image.hpp"
#include "observer/symbols/module_files.hpp"
#include "observer/symbols/shared_tables.hpp"

namespace threadvitals::unwind {

/// Where each function of an image has its call frame information (its FDE).
class FrameTable {
 public:
  /// As in .eh_frame_hdr: both are relative to `base()`.
  using Entry = symbols::SharedTables::FrameEntry;

  /// Empty if the image has no such information.
  FrameTable(symbols::LoadedImage& image, const symbols::ModuleFiles& files);

  bool empty() const { return entries_->empty(); }
  std::uint64_t base() const { return base_; }

  /// The last function that starts at or before `address`, which may also end before it. Null if none.
  const Entry* entry_for(std::uint64_t address) const;

  /// The entry described just before this one. GCC describes a function's cold part right after its
  /// hot part, wherever the two end up. Null if none.
  const Entry* described_before(const Entry& entry) const;

 private:
  using Entries = std::vector<Entry>;

  std::optional<Entries> read_sorted_header(symbols::LoadedImage& image);
  Entries index_section(symbols::LoadedImage& image, const symbols::ModuleFiles& files);

  std::uint64_t base_ = 0;
  /// Shared by the processes that have this build loaded.
  symbols::SharedTables::FrameEntries entries_;
};

}  // namespace threadvitals::unwind
