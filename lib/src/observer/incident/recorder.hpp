#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "observer/base/log.hpp"
#include "observer/base/serial_queue.hpp"
#include "observer/incident/incident_store.hpp"
#include "observer/watch/process.hpp"

namespace threadvitals::watch {

/// Turns what a watch loop has noticed into incidents, one at a time: captures, stores, logs, and tells the
/// host.
class Recorder {
 public:
  struct IncidentRequest {
    std::shared_ptr<Process> process;
    model::Time time;
    /// As far as it is known before the stacks are taken.
    model::Finding finding;
    std::optional<model::Exhaustion> exhaustion;
    std::vector<model::PoolHistory> history;
    /// Stands in for a capture, for a process that has gone.
    std::optional<model::Snapshot> remains;
    /// It happened before the process was attached, so an earlier observer may have recorded it.
    bool predates_watch = false;
  };

  /// The arguments must outlive it. Its destructor finishes what is queued.
  Recorder(const ObserverOptions& options, incident::IncidentStore& store, base::Log& log);

  /// Any thread may call this. It returns at once, unless no thread can be started.
  void record(IncidentRequest occasion);

  /// Call it now and then: the host's callback never borrows a thread, so it may be waiting for one.
  void retry_callbacks() { callbacks_.retry(); }

 private:
  bool is_recorded(const IncidentRequest& occasion);
  void make_incident(IncidentRequest& occasion);
  model::Snapshot capture(IncidentRequest& occasion);
  model::Stillness second_look(const model::Snapshot& snapshot);
  void announce(const std::shared_ptr<const model::Incident>& incident,
                const incident::IncidentStore::Receipt& receipt);

  const ObserverOptions& options_;
  incident::IncidentStore& store_;
  base::Log& log_;
  std::shared_ptr<decltype(ObserverOptions::on_incident)> callback_;
  base::SerialQueue callbacks_{
      {.thread_name = "tv-callback", .capacity = 16, .patience = std::chrono::seconds(2)}};
  base::SerialQueue captures_{{.thread_name = "tv-incident", .capacity = 256}};
};

}  // namespace threadvitals::watch
