#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "observer/base/log.hpp"
#include "observer/incident/incident_folder.hpp"
#include "observer/incident/storage_options.hpp"

namespace threadvitals::incident {

/// The incidents of every process name, bounded in count and bytes: on disk, and in memory until they are.
///
/// Any thread may call the members that leave the disk alone. The others are for one thread at a time.
class IncidentIndex {
 public:
  struct Receipt {
    /// The readable file; empty if the incident is only in memory.
    std::filesystem::path path;
    /// Why it could not be written.
    std::string failure;
  };

  struct Files {
    model::IncidentEntry entry;
    std::string text;
    std::string json;
  };

  struct Place {
    /// Empty if there is no such incident, or its file is damaged.
    std::string process;
    std::shared_ptr<const model::Incident> in_memory;
  };

  IncidentIndex(const StorageOptions& options, base::Log& log);

  /// Stops using the log, which a thread that hangs on the disk may outlive.
  void leave_log();

  bool has_disk() const { return !directory_.empty(); }
  void include(const std::string& process);
  /// The name is no longer watched. Its incidents stay listed until many more names have gone.
  void retire(const std::string& process);
  /// Gives the incident its id, and keeps it in memory.
  Files keep(const std::shared_ptr<model::Incident>& incident);
  /// Newest first.
  std::vector<model::IncidentEntry> entries();
  Place place_of(const std::string& id);

  // These use the disk.

  /// Also drops the oldest of its process beyond the limits.
  Receipt write(const Files& files);
  /// Looks for what others have added or removed.
  void refresh_all() noexcept;
  /// Nothing if its file has gone or is damaged.
  std::shared_ptr<const model::Incident> read(const std::string& process, const std::string& id);

 private:
  struct Kept {
    model::IncidentEntry entry;
    std::uint64_t bytes = 0;
    std::shared_ptr<const model::Incident> in_memory;
    /// Its file cannot be read. It is remembered so as to warn only once, and to be removed in its turn.
    bool damaged = false;
  };
  /// By id, so oldest first.
  using IncidentsById = std::map<std::string, Kept>;

  IncidentFolder folder_of(const std::string& process) const { return {directory_, process}; }
  void refresh(const std::string& process);
  /// With `mutex_` held. Drops the incidents of the name that was retired first, if there are too many.
  void mark_retired(const std::string& process);
  /// Removes the incidents that are beyond the limits, and returns the ids of those that are files.
  std::vector<std::string> trim(IncidentsById& stored, const std::string& newest, bool files_too) const;
  void warn(std::string_view message);
  void warn_of_damage(const std::string& process, const std::string& id, const std::exception& error);

  const std::filesystem::path directory_;
  const std::size_t max_count_;
  const std::uint64_t max_bytes_;

  /// Guards what follows, and is never held while the disk is used.
  std::mutex mutex_;
  base::Log* log_;
  std::map<std::string, IncidentsById> index_;
  std::deque<std::string> retired_;
};

}  // namespace threadvitals::incident
