#pragma once

#include <memory>
#include <string>
#include <vector>

#include "observer/incident/recorder.hpp"
#include "observer/notify/notifier.hpp"
#include "observer/watch/observer_options.hpp"

namespace threadvitals::watch {

/// What all of an observer's services share to record, store and post their incidents. Its destructor
/// finishes those that are under way. Any thread may call any member.
class Incidents {
 public:
  /// The log must outlive it. Throws std::system_error if it cannot start a thread for an Alertmanager.
  Incidents(const ObserverOptions& options, base::Log& log);

  /// As in `incident::IncidentStore`.
  std::vector<model::IncidentEntry> list() { return store_.list(); }
  std::shared_ptr<const model::Incident> find(const std::string& id) { return store_.find(id); }

  std::uint64_t evicted() const { return store_.evicted(); }

  /// Where the observer is served, for the links in its alerts.
  void set_url(const std::string& url) { notifier_.set_url(url); }

  /// Call it about once a second. It resumes work that a lack of threads, memory or disk has stopped.
  void retry() { recorder_.retry(); }

 private:
  friend class ServiceFindings;

  const std::chrono::milliseconds dump_interval_;
  const std::shared_ptr<incident::RecordedFindings::Peers> peers_ =
      std::make_shared<incident::RecordedFindings::Peers>();
  base::Log& log_;
  incident::IncidentStore store_;
  /// Outlives the recorder, to post its last incidents.
  notify::Notifier notifier_;
  incident::Recorder recorder_;
};

}  // namespace threadvitals::watch
