#include "observer/incident/incident_writer.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iterator>
#include <set>
#include <string>
#include <utility>

#include "observer/model/spelling.hpp"
#include "observer/wording/incident.hpp"

namespace threadvitals::incident {
namespace {

// The limits on what waits to be written, for each process and kind.
/// Beyond so many incidents, or threads to write out in them, a capture yields only one more incident.
constexpr std::size_t many_incidents = 16;
constexpr std::size_t many_threads = 4000;
/// Beyond these, no further capture is taken. A second one is, whatever the size of the first.
constexpr std::size_t most_incidents = 32;
constexpr std::size_t most_threads = 20'000;
/// As many as a ledger has pools.
constexpr std::size_t most_further_findings = 4096;

/// Puts the incident's own findings first, in place of the dump's versions of them.
void lead_with(std::vector<model::Finding> own, model::Dump& dump) {
  std::set<model::FindingId> ids;
  for (const model::Finding& finding : own) ids.insert(model::id_of(finding));
  std::erase_if(dump.findings, [&](const auto& finding) { return ids.contains(model::id_of(finding)); });
  dump.findings.insert(dump.findings.begin(), std::make_move_iterator(own.begin()),
                       std::make_move_iterator(own.end()));
}

/// A start time is worked out from two clocks, so two readings of it differ a little.
bool is_of_process(const model::IncidentEntry& entry, const Subject& subject) {
  const std::optional<model::Time> start = subject.start_time();
  if (entry.pid != subject.pid()) return false;
  if (!entry.process_start_time || !start) return entry.process == subject.record().name;
  return std::abs(model::seconds_between(*entry.process_start_time, *start)) < 1;
}

}  // namespace

void IncidentWriter::fail(const Subject& process, const char* cause) noexcept try {
  ++process.record().dump_failures;
  log_.error(std::string("Cannot record an incident: ") + cause);
} catch (const std::bad_alloc&) {
  log_.error("Cannot record an incident: out of memory");
}

IncidentWriter::~IncidentWriter() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  changed_.notify_all();
}

IncidentWriter::Backlog IncidentWriter::backlog_of(const Subject& process, model::Kind kind) {
  Backlog backlog;
  for (Captured& other : waiting_) {
    if (other.process.get() != &process || other.request.finding.kind != kind) continue;
    ++backlog.incidents;
    if (backlog.newest == nullptr || backlog.newest->dump != other.dump) {
      ++backlog.captures;
      backlog.threads += other.dump->snapshot.threads.size();
    }
    backlog.newest = &other;
  }
  return backlog;
}

void IncidentWriter::add(const std::shared_ptr<Subject>& process, Requests requests,
                         const std::shared_ptr<const model::Dump>& dump) {
  const std::size_t threads = dump->snapshot.threads.size();
  const auto second_look_at = base::Clock::now() + options_.second_look_after * (threads > 0 ? 1 : 0);
  std::unique_lock lock(mutex_);
  for (IncidentRequest& request : requests) {
    const Backlog alike = backlog_of(*process, request.finding.kind);
    const bool many = alike.incidents >= many_incidents ||
                      (alike.incidents >= 2 && alike.incidents * threads >= many_threads);
    if (many && alike.newest != nullptr && alike.newest->dump == dump) {
      alike.newest->further.push_back(std::move(request.finding));
    } else {
      auto history = process->pool_history(request.finding.pool);
      waiting_.push_back({process, std::move(request), dump, std::move(history), {}, second_look_at});
    }
  }
  changed_.notify_all();
  lock.unlock();
  resume();
}

bool IncidentWriter::join_if_flooded(const Subject& process, model::Finding finding) {
  const std::lock_guard lock(mutex_);
  const Backlog alike = backlog_of(process, finding.kind);
  const bool full =
      alike.incidents >= most_incidents || (alike.threads >= most_threads && alike.captures >= 2);
  if (!full || alike.newest == nullptr) return false;
  if (alike.newest->further.size() < most_further_findings) {
    alike.newest->further.push_back(std::move(finding));
  } else {
    ++process.record().dump_failures;
  }
  return true;
}

void IncidentWriter::resume() {
  // The host's callback never borrows a thread, so it may be waiting for one.
  callbacks_.retry();
  store_.retry();
  if (const std::lock_guard lock(mutex_); waiting_.empty()) return;
  // If the queue is full, the call that is queued will see what was added.
  writes_.post([this] { write_all(); });
  writes_.help();
}

void IncidentWriter::write_all() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    const auto gravest = std::ranges::min_element(
        waiting_, model::is_graver, [](const Captured& captured) { return captured.request.finding.kind; });
    if (const auto due = gravest->second_look_at; !closing_ && base::Clock::now() < due) {
      changed_.wait_until(lock, due);
      continue;
    }
    Waiting taken;
    taken.splice(taken.end(), waiting_, gravest);
    lock.unlock();
    std::shared_ptr<Subject> process = taken.front().process;
    try {
      if (!is_stored(taken.front())) write(std::move(taken.front()));
    } catch (const std::exception& error) {
      fail(*process, error.what());
    }
    // Freeing a dump or a process is slow, and the mutex must not hold up a capture.
    taken.clear();
    process.reset();
    lock.lock();
  }
}

/// Whether an earlier observer of this very process has recorded it.
bool IncidentWriter::is_stored(const Captured& captured) {
  const IncidentRequest& request = captured.request;
  if (request.time >= captured.process->watched_since - std::chrono::seconds(1) || !captured.further.empty())
    return false;
  const auto margin = std::max<std::chrono::milliseconds>(options_.dump_interval, std::chrono::seconds(1));
  return std::ranges::any_of(store_.list(), [&](const model::IncidentEntry& entry) {
    return entry.kind == request.finding.kind && entry.pool == request.finding.pool &&
           entry.time > request.time - margin && is_of_process(entry, *captured.process);
  });
}

void IncidentWriter::write(Captured captured) {
  const Subject& subject = *captured.process;
  ProcessRecord& record = subject.record();
  IncidentRequest& request = captured.request;
  const model::Snapshot& snapshot = captured.dump->snapshot;
  const auto incident = std::make_shared<model::Incident>();

  if (!snapshot.threads.empty()) {
    const double seconds = model::seconds_between(snapshot.time, std::chrono::system_clock::now());
    if (auto unmoved = subject.unmoved_threads(snapshot))
      incident->stillness = model::Stillness{seconds, std::move(*unmoved)};
  }

  model::IncidentEntry& entry = incident->entry;
  entry.kind = request.finding.kind;
  entry.process = record.name;
  entry.pool = request.finding.pool;
  entry.time = request.time;
  entry.summary = wording::incident_summary(request.finding, captured.further.size());
  if (!request.finding.shows_other_user &&
      std::ranges::none_of(captured.further, &model::Finding::shows_other_user))
    entry.owner = snapshot.owner;
  entry.pid = subject.pid();
  entry.process_start_time = subject.start_time();
  const auto add_cause = [&](const model::Finding& finding) {
    if (const model::Cause cause = model::id_of(finding).cause) entry.cause_ids.push_back(cause.id);
  };
  add_cause(request.finding);
  std::ranges::for_each(captured.further, add_cause);
  incident->exhaustion = std::move(request.exhaustion);
  incident->history = std::move(captured.history);
  incident->lead_up = subject.thread_history(request.time - std::chrono::minutes(1), snapshot.time);
  // Whoever may see the incident must not see what the process did as another user.
  if (incident->lead_up && incident->lead_up->process.owner != snapshot.owner) incident->lead_up.reset();
  incident->dump = *captured.dump;
  incident->dump.snapshot.owner = entry.owner;
  captured.further.insert(captured.further.begin(), std::move(request.finding));
  lead_with(std::move(captured.further), incident->dump);

  // Before it is listed, so that whoever has seen it finds it counted.
  ++record.incidents.at(static_cast<std::size_t>(entry.kind));
  const Receipt receipt = store_.add(incident);
  if (!receipt.failure.empty()) ++record.dump_failures;
  announce(incident, receipt);
}

void IncidentWriter::announce(const std::shared_ptr<const model::Incident>& incident,
                              const Receipt& receipt) {
  const model::IncidentEntry& entry = incident->entry;
  const std::string start = entry.process_start_time ? model::time_text(*entry.process_start_time) : "";
  log_.write(base::LogLevel::warning, wording::incident_line(*incident, receipt.path, receipt.failure),
             {{"id", entry.id},
              {"kind", std::string(model::name_of(entry.kind))},
              {"process", entry.process},
              {"pid", std::to_string(entry.pid)},
              {"processStartTime", start},
              {"pool", entry.pool},
              {"summary", entry.summary},
              {"tasks", wording::running_tasks(*incident)},
              {"path", receipt.path.string()}},
             priority_of(entry.kind));

  if (options_.on_stored) options_.on_stored(incident, receipt.path);
  if (!options_.on_incident) return;
  // The job may outlive the observer, if the host's code hangs.
  const auto job = [callback = callback_, incident, path = receipt.path] { (*callback)(incident, path); };
  if (!callbacks_.post(job, priority_of(entry.kind)))
    log_.warning("The incident callback has fallen behind, and misses " + entry.id);
}

}  // namespace threadvitals::incident
