#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>

namespace threadvitals::incident {

struct StorageOptions {
  /// An absolute path, in which each process name has its subfolder. If empty, incidents stay in memory.
  std::filesystem::path dump_directory;
  /// Incidents kept for each process name, and their bytes. The newest, and the newest of the gravest
  /// kind, are kept whatever their size.
  std::size_t max_dumps = 50;
  std::size_t max_dump_bytes = std::size_t{256} << 20;
  /// How long a write or read of an incident is waited for.
  std::chrono::milliseconds disk_patience = std::chrono::seconds(10);
};

}  // namespace threadvitals::incident
