#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "observer/base/log.hpp"
#include "observer/incident/incident_folder.hpp"

namespace threadvitals::incident {

struct StorageOptions {
  /// An absolute path, in which each service has its subfolder. If empty, incidents stay in memory.
  std::filesystem::path dump_directory;
  /// Incidents kept for each service, and their bytes. The newest, and the newest of the gravest kind, are
  /// kept whatever their size.
  std::size_t max_dumps = 50;
  std::size_t max_dump_bytes = std::size_t{256} << 20;
  /// How long a write or read of an incident is waited for.
  std::chrono::milliseconds disk_patience = std::chrono::seconds(10);
  /// If false, only the subfolders of the included services are read.
  bool lists_every_name = true;
  /// Of all the subfolders that are read. The newest incident is kept whatever its size.
  std::uint64_t max_total_bytes = std::uint64_t{1} << 30;
};

struct Receipt {
  /// The readable file; empty if the incident is only in memory.
  std::filesystem::path path;
  /// Why it could not be written.
  std::string failure;
};

/// The incidents in the dump directory, and those that are in memory until they can be written.
///
/// Any thread may call the members that leave the disk alone. The others are for one thread at a time.
class IncidentIndex {
 public:
  /// An id and a subfolder. Release 0.2 could give one id to incidents in two subfolders.
  using Key = std::pair<std::string, std::string>;

  IncidentIndex(StorageOptions options, base::Log& log) : options_(std::move(options)), log_(&log) {}

  /// Stops using the log, which a thread that hangs on the disk may outlive.
  void leave_log();

  bool has_disk() const { return !options_.dump_directory.empty(); }
  void include(const std::string& process);
  /// Gives the incident its id, and keeps it in memory.
  Key keep(model::Incident& incident);
  /// Newest first.
  std::vector<model::IncidentEntry> entries();
  /// Null unless it is in memory.
  std::shared_ptr<const model::Incident> find_in_memory(const std::string& id);
  std::vector<Key> unwritten();
  /// How many have been removed for the total size.
  std::uint64_t evicted() const { return evicted_; }

  // These use the disk.

  /// Once it is written, those beyond its service's limits, and beyond the total, are removed.
  Receipt write(const Key& key);
  /// Looks for what others have added or removed.
  void refresh_all() noexcept;
  /// Null if there is no such incident. Throws std::runtime_error if its file is damaged or unreadable.
  std::shared_ptr<const model::Incident> read(const std::string& id);

 private:
  struct Files {
    std::string text;
    std::string json;
  };

  struct Kept {
    model::IncidentEntry entry;
    std::uint64_t bytes = 0;
    std::shared_ptr<const Files> in_memory;
    /// It is not listed. It is remembered so as to warn only once, and to be removed in its turn.
    bool damaged = false;
  };
  /// Oldest first.
  using Index = std::map<Key, Kept>;

  IncidentFolder folder_at(const std::string& name) const { return {options_.dump_directory / name}; }
  void refresh(const std::string& folder, bool tidies);
  void warn(std::string_view message);

  // With `mutex_` held.
  std::string public_id(Index::const_iterator kept) const;
  Index::iterator locate(const std::string& id);
  /// Forgets those of the incidents that pass `test` which are beyond the limits, and returns their ids.
  template <class Test>
  std::vector<std::string> trim(const Key& newest, std::size_t most, std::uint64_t most_bytes, Test test);

  /// Forgets the incidents on disk that are beyond the total, and returns them.
  std::vector<Key> trim_total(const Key& newest);

  const StorageOptions options_;
  std::atomic<std::uint64_t> evicted_ = 0;
  /// For the thread that uses the disk.
  bool knows_all_folders_ = false;

  /// Guards what follows, and is never held while the disk is used.
  std::mutex mutex_;
  base::Log* log_;
  Index index_;
  std::set<std::string> included_;
  model::Time last_id_time_;
};

}  // namespace threadvitals::incident
