#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "observer/incident/reporter.hpp"
#include "observer/watch/incidents.hpp"
#include "observer/watch/life_cycle.hpp"

namespace threadvitals::watch {

/// One service's life cycle of findings, joined to the incidents and alerts that follow it. It is kept for as
/// long as the service's name is listed, so its counts and intervals carry on over a restart.
///
/// Any thread may call any member. None waits for a capture, the disk or Alertmanager.
class ServiceFindings {
 public:
  using Subject = std::shared_ptr<incident::Subject>;

  struct End {
    /// False if it lives on, and is merely no longer watched.
    bool died = true;
    /// It has pools, and died without calling exit.
    bool unclean = false;
    std::optional<int> signal;
  };

  /// `incidents` must outlive it.
  ServiceFindings(std::string name, Incidents& incidents);
  ~ServiceFindings();

  /// For each of the service's processes.
  const std::shared_ptr<incident::ProcessRecord>& record() const { return record_; }

  /// Call it after each look at a process, and about once a second while that has findings. The incidents of
  /// one call share a capture.
  void report(const Subject& process, const LifeCycle::Look& look, model::PoolEvents events);
  /// For the events that come between two looks.
  void report(const Subject& process, model::PoolEvents events);
  /// The last call for a process.
  void end(const Subject& process, End end);

  /// Logs a sentence about the watching itself, once.
  void note(const std::string& sentence);

  /// As in `LifeCycle`. It also adds the name and the counts.
  void add_to(model::ProcessStatus& status) const;

 private:
  const std::shared_ptr<incident::ProcessRecord> record_;
  notify::Notifier& notifier_;
  LifeCycle life_cycle_;
  /// Guards the reporter, and makes the followers see the life cycle's updates in order.
  std::mutex turn_;
  incident::Reporter reporter_;
};

}  // namespace threadvitals::watch
