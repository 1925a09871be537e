#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "observer/base/clock.hpp"
#include "observer/incident/incident_index.hpp"

namespace threadvitals::incident {

/// Stores and finds incidents. The disk is used on a thread of its own, so one that hangs, as a lost network
/// mount does, holds up no caller for long. Any thread may call any member.
class IncidentStore {
 public:
  IncidentStore(const StorageOptions& options, base::Log& log)
      : index_(std::make_shared<IncidentIndex>(options, log)), patience_(options.disk_patience) {}
  /// Tries once more to write what is only in memory.
  ~IncidentStore();

  void include(const std::string& process) { index_->include(process); }
  /// Gives the incident its id, keeps it, and then drops the oldest of its service beyond the limits.
  Receipt add(const std::shared_ptr<model::Incident>& incident);
  /// Call it now and then. After a pause, it tries again to write what is only in memory.
  void retry(base::Clock::time_point now = base::Clock::now());
  /// Newest first. Looks at the disk for what others have added or removed, but gives up on a slow one.
  std::vector<model::IncidentEntry> list();
  /// Null if there is none. Throws std::runtime_error if its file is damaged, or the disk does not answer.
  std::shared_ptr<const model::Incident> find(const std::string& id);
  std::uint64_t evicted() const { return index_->evicted(); }

 private:
  struct Job;
  /// Writes are urgent, so that no number of requests takes their place.
  using Priority = base::SerialQueue::Priority;

  /// Null if too many wait already. The work must own all that it uses.
  std::shared_ptr<Job> post(std::function<void(Job&)> work, std::chrono::milliseconds patience,
                            Priority priority = {});
  /// Null if the work is not done in time; it may be yet. It does not wait while an earlier job is late.
  std::shared_ptr<Job> finish_in_time(std::function<void(Job&)> work, Priority priority = {});
  bool disk_is_behind();

  const std::shared_ptr<IncidentIndex> index_;
  const std::chrono::milliseconds patience_;

  std::mutex mutex_;
  std::shared_ptr<Job> late_;
  std::shared_ptr<Job> refresh_;
  base::Clock::time_point retry_at_ = base::Clock::time_point::max();
  base::SerialQueue queue_{{.thread_name = "tv-store", .capacity = 8, .patience = std::chrono::seconds(2)}};
};

}  // namespace threadvitals::incident
