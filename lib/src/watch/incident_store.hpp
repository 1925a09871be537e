#pragma once

#include <condition_variable>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "watch/clock.hpp"
#include "watch/incident_folder.hpp"
#include "watch/lane.hpp"
#include "watch/log.hpp"
#include "watch/observer_options.hpp"

namespace threadvitals::watch {

/// The incidents of every process name, bounded in count and bytes: on disk, and in memory when the disk
/// fails. Any thread may call any member.
class IncidentStore {
 public:
  struct Receipt {
    /// The readable file; empty if the incident is only in memory.
    std::filesystem::path path;
    /// Why it could not be written.
    std::string failure;
  };

  IncidentStore(const ObserverOptions& options, Log& log);

  /// Lists that name's stored incidents from now on.
  void include(const std::string& process);

  /// Gives the incident its id, keeps it, and drops the oldest of its process beyond the limits.
  Receipt add(const std::shared_ptr<model::Incident>& incident);

  /// Newest first. Looks at the disk for what others have added or removed, but gives up on a slow one.
  std::vector<model::IncidentEntry> list();

  std::shared_ptr<const model::Incident> find(const std::string& id);

 private:
  struct Kept {
    model::IncidentEntry entry;
    std::uint64_t bytes = 0;
    std::shared_ptr<const model::Incident> in_memory;
    /// Its file cannot be read. It is remembered so as to warn only once, and to be removed in its turn.
    bool damaged = false;
  };
  /// By id, so oldest first.
  using Shelf = std::map<std::string, Kept>;

  IncidentFolder folder_of(const std::string& process) const { return {directory_, process}; }
  void refresh_all();
  void refresh(const std::string& process);
  void trim(const std::string& process, const std::string& newest);
  void warn_of_damage(const std::string& process, const std::string& id, const std::exception& error);

  const std::filesystem::path directory_;
  const std::size_t max_count_;
  const std::uint64_t max_bytes_;
  Log& log_;

  /// Held while the disk is listed or changed; taken before `mutex_`, which is never held for that.
  std::mutex disk_mutex_;
  std::mutex mutex_;
  std::condition_variable refreshed_;
  std::map<std::string, Shelf> shelves_;
  /// While a refresh is pending, until when a listing waits for it.
  std::optional<Clock::time_point> refresh_deadline_;
  Lane lane_{{.thread_name = "tv-store", .capacity = 1}};
};

}  // namespace threadvitals::watch
