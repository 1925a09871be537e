#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "observer/base/log.hpp"
#include "observer/incident/incident_writer.hpp"

namespace threadvitals::incident {

/// Takes the captures for incidents, and hands them to an `IncidentWriter`.
///
/// A process has a thread for its captures for as long as any are wanted, and that thread does nothing else.
/// So a capture never waits for the disk or for another process. All the requests that are waiting when a
/// capture begins share it.
///
/// Any thread may call any member. Each returns at once, unless no thread can be started: the caller then
/// does the work itself.
class Recorder {
 public:
  /// The store and the log must outlive it.
  Recorder(RecorderOptions options, IncidentStore& store, base::Log& log);
  /// Finishes every incident that was requested.
  ~Recorder();

  void record(const std::shared_ptr<TrackedProcess>& process, std::list<IncidentRequest> requests);

  /// For a process that has gone, and left only `dump`.
  void record_without_capture(const std::shared_ptr<TrackedProcess>& process, IncidentRequest request,
                              model::Dump dump);

  /// Call it now and then. It resumes work that a lack of threads or memory has stopped.
  void retry() { writer_.retry(); }

 private:
  using Requests = std::list<IncidentRequest>;
  /// A process is listed while its thread runs. These are the requests that the thread has not taken yet.
  using Queues = std::map<std::shared_ptr<TrackedProcess>, Requests>;

  void log_only(TrackedProcess& process, const IncidentRequest& request);
  void serve(Queues::iterator queue);
  /// Takes out the requests that need not wait for workers to begin their tasks.
  Requests take_ready(const Subject& subject, Requests& requests) const;
  void capture(const std::shared_ptr<TrackedProcess>& process, Requests requests);

  const RecorderOptions options_;
  base::Log& log_;
  IncidentWriter writer_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Queues queues_;
  /// The calls of `serve` that have not returned.
  std::size_t serving_ = 0;
};

}  // namespace threadvitals::incident
