#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "observer/incident/incident_writer.hpp"

namespace threadvitals::incident {

/// Takes the captures for incidents, and hands them to an `IncidentWriter`.
///
/// A few threads take them, for as long as any are wanted, and never wait for the disk. A process has one
/// capture at a time, which all its waiting requests share.
///
/// Any thread may call any member. Each returns at once, unless no thread can be started: the caller then
/// does the work itself.
class Recorder {
 public:
  /// The store and the log must outlive it.
  Recorder(RecorderOptions options, IncidentStore& store, base::Log& log);
  /// Finishes every incident that was requested, but leaves a hung capture behind.
  ~Recorder();

  bool is_on() const { return options_.records_incidents; }
  void record(const std::shared_ptr<Subject>& process, Requests requests);
  /// For a process that has gone, and left only `dump`.
  void record_without_capture(const std::shared_ptr<Subject>& process, IncidentRequest request,
                              model::Dump dump);
  /// Call it now and then. It resumes work that a hung capture, or a lack of threads, memory or disk, has
  /// stopped.
  void retry();

 private:
  /// The requests of one process that no worker has taken yet.
  struct Queue {
    std::shared_ptr<Subject> process;
    Requests requests;
    bool is_taken = false;
    base::Clock::time_point capturing_since = base::Clock::time_point::max();
    /// When to look again whether a pool's workers have begun.
    base::Clock::time_point due;
    std::chrono::microseconds pause{250};
  };

  /// Shared with the workers. One that returns from a hung capture must touch nothing else.
  struct Guard {
    std::mutex mutex;
    bool is_abandoned = false;
  };

  // These are called, and return, with the mutex held.
  std::size_t hung_workers() const;
  void add_worker(std::unique_lock<std::mutex>& lock);
  void work(std::unique_lock<std::mutex>& lock, const Guard& guard);
  void capture(Queue& queue, std::unique_lock<std::mutex>& lock, const Guard& guard);

  const RecorderOptions options_;
  IncidentWriter writer_;

  /// Guards what follows.
  const std::shared_ptr<Guard> guard_ = std::make_shared<Guard>();
  std::condition_variable changed_;
  std::list<Queue> queues_;
  std::size_t workers_ = 0;
};

}  // namespace threadvitals::incident
