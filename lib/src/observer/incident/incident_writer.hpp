#pragma once

#include <condition_variable>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "observer/base/log.hpp"
#include "observer/base/serial_queue.hpp"
#include "observer/incident/incident_store.hpp"
#include "observer/incident/subject.hpp"

namespace threadvitals::incident {

struct RecorderOptions {
  using Callback =
      std::function<void(const std::shared_ptr<const model::Incident>&, const std::filesystem::path&)>;

  /// If false, what happens is only logged.
  bool records_incidents = true;
  /// Between two incidents of one pool and kind.
  std::chrono::milliseconds dump_interval = std::chrono::minutes(10);
  /// Called on a thread of its own, one incident at a time, with its readable file if that was written.
  Callback on_incident;
  /// How long an exhaustion's capture waits for the pool's new threads to begin their tasks.
  std::chrono::milliseconds worker_start_patience = std::chrono::seconds(1);
  /// The least time from a capture to the look at which of its threads have moved.
  std::chrono::milliseconds second_look_after{100};
  /// As `on_incident`, but called by the thread that writes incidents, so it must not wait.
  Callback on_stored;
  /// A capture that takes longer counts as hung, as on a lost mount: it holds up no other, nor the end.
  std::chrono::milliseconds capture_patience = std::chrono::seconds(10);
};

/// Something that deserves an incident.
struct IncidentRequest {
  /// When it happened.
  model::Time time;
  /// As far as it is known before the stacks are taken.
  model::Finding finding;
  std::optional<model::Exhaustion> exhaustion;
  base::Clock::time_point requested_at = base::Clock::now();

  /// Whether it comes from a pool's event, rather than from a finding that lasts.
  bool is_event() const { return exhaustion || finding.kind == model::Kind::worker_death; }
};
using Requests = std::list<IncidentRequest>;

/// The kinds that are graver than a halted key overtake others on their way to the log and the callback.
inline base::SerialQueue::Priority priority_of(model::Kind kind) {
  using Priority = base::SerialQueue::Priority;
  return model::is_graver(kind, model::Kind::halted_key) ? Priority::urgent : Priority::ordinary;
}

/// Finishes the incidents that have been captured, one at a time and gravest first: looks at which threads
/// have moved, stores the incident, logs it, and tells the host.
///
/// What waits here is bounded for each process and kind. In a flood, further findings are listed in an
/// incident that is waiting, and get none of their own. Any thread may call any member.
class IncidentWriter {
 public:
  /// The arguments must outlive it.
  IncidentWriter(const RecorderOptions& options, IncidentStore& store, base::Log& log)
      : options_(options), store_(store), log_(log) {}
  /// Finishes the incidents that are waiting.
  ~IncidentWriter();

  /// Returns at once, unless no thread can be started.
  void add(const std::shared_ptr<Subject>& process, Requests requests,
           const std::shared_ptr<const model::Dump>& dump);

  /// If so many captures of this process and kind are waiting that there is no room for another, lists the
  /// finding in the newest of them, and returns true.
  bool join_if_flooded(const Subject& process, model::Finding finding);

  /// Counts and logs that an incident was lost, even if there is no memory to say why.
  void fail(const Subject& process, const char* cause) noexcept;
  /// Goes on with what a lack of threads or disk has stopped.
  void resume();

 private:
  struct Captured {
    std::shared_ptr<Subject> process;
    IncidentRequest request;
    std::shared_ptr<const model::Dump> dump;
    std::vector<model::PoolHistory> history;
    /// Findings of the same kind that share this incident.
    std::vector<model::Finding> further;
    base::Clock::time_point second_look_at;
  };
  /// Oldest first.
  using Waiting = std::list<Captured>;

  struct Backlog {
    std::size_t incidents = 0;
    std::size_t captures = 0;
    std::size_t threads = 0;
    Captured* newest = nullptr;
  };

  /// With the mutex held.
  Backlog backlog_of(const Subject& process, model::Kind kind);
  void write_all();
  bool is_stored(const Captured& captured);
  void write(Captured captured);
  void announce(const std::shared_ptr<const model::Incident>& incident, const Receipt& receipt);

  const RecorderOptions& options_;
  IncidentStore& store_;
  base::Log& log_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Waiting waiting_;
  bool closing_ = false;

  const std::shared_ptr<RecorderOptions::Callback> callback_ =
      std::make_shared<RecorderOptions::Callback>(options_.on_incident);
  base::SerialQueue callbacks_{
      {.thread_name = "tv-callback", .capacity = 16, .patience = std::chrono::seconds(2)}};
  /// Runs `write_all`. Last, so that it ends before what it uses.
  base::SerialQueue writes_{{.thread_name = "tv-writer", .capacity = 1}};
};

}  // namespace threadvitals::incident
