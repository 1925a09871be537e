#include "observer/incident/recorder.hpp"

#include <algorithm>
#include <thread>

#include "observer/diagnose/findings.hpp"
#include "observer/model/spelling.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "observer/source/process_gone.hpp"

namespace threadvitals::watch {
namespace {

/// Moves the incident's own finding to the front, as the dump has it if it does, since that has seen more.
void lead_with_cause(model::Dump& dump, const Recorder::IncidentRequest& occasion) {
  model::Finding cause = occasion.finding;
  const auto same =
      std::find_if(dump.findings.begin(), dump.findings.end(), [&](const model::Finding& other) {
        return other.kind == cause.kind && other.pool == cause.pool &&
               (!cause.pool.empty() || other.thread_ids == cause.thread_ids);
      });
  if (same != dump.findings.end()) {
    cause = std::move(*same);
    dump.findings.erase(same);
  }
  if (occasion.exhaustion) cause = diagnose::exhaustion(dump.snapshot, occasion.exhaustion->pool);
  dump.findings.insert(dump.findings.begin(), std::move(cause));
}

bool has_begun(const model::Worker& worker) { return worker.task && worker.namespace_thread_id != 0; }

/// A burst can fill a pool before its threads have taken up their tasks, and their stacks would then say
/// nothing of the cause.
void let_workers_begin(const Process& process, const model::Pool& then) {
  if (std::all_of(then.workers.begin(), then.workers.end(), has_begun)) return;
  const auto is_starting = [&](const model::Pool& pool) {
    const auto begun = std::count_if(pool.workers.begin(), pool.workers.end(), has_begun);
    return pool.id == then.id && static_cast<std::uint64_t>(begun) < pool.active;
  };
  for (auto nap = std::chrono::microseconds(250); nap < std::chrono::milliseconds(600); nap *= 2) {
    const std::vector<model::Pool> pools = process.read_pools().pools;
    if (std::none_of(pools.begin(), pools.end(), is_starting)) return;
    std::this_thread::sleep_for(nap);
  }
}

/// What each worker was doing, for a log line that has to do without the file.
std::string running_tasks(const model::Incident& incident) {
  constexpr std::size_t longest = 4096;
  std::string text;
  const auto add = [&](const model::Pool& pool) {
    for (const model::Worker& worker : pool.workers) {
      if (!worker.task || text.size() > longest) continue;
      const int id = worker.namespace_thread_id;
      text += (text.empty() ? "" : "; ") + pool.name + (id == 0 ? "" : " thread " + std::to_string(id)) +
              ": " + model::task_text(worker.task->label) + " for " +
              model::duration_text(worker.task->seconds);
      if (text.size() > longest) text += "; and so on";
    }
  };
  if (incident.exhaustion) {
    add(incident.exhaustion->pool);
    return text;
  }
  for (const model::Pool& pool : incident.dump.snapshot.pools) {
    if (incident.entry.pool.empty() || pool.name == incident.entry.pool) add(pool);
  }
  return text;
}

}  // namespace

Recorder::Recorder(const ObserverOptions& options, incident::IncidentStore& store, base::Log& log)
    : options_(options),
      store_(store),
      log_(log),
      callback_(std::make_shared<decltype(options.on_incident)>(options.on_incident)) {}

void Recorder::record(IncidentRequest occasion) {
  const std::shared_ptr<Process> process = occasion.process;
  if (options_.max_dumps == 0) {
    // These two have had their log line.
    const model::Kind kind = occasion.finding.kind;
    if (kind == model::Kind::exhaustion || kind == model::Kind::worker_death) return;
    return log_.warning(process->record().name + ": " + occasion.finding.summary);
  }
  const bool queued = captures_.post([this, occasion = std::move(occasion)]() mutable {
    try {
      if (!occasion.predates_watch || !is_recorded(occasion)) make_incident(occasion);
    } catch (const std::exception& error) {
      ++occasion.process->record().dump_failures;
      log_.error(std::string("Cannot record an incident: ") + error.what());
    }
  });
  if (!queued) ++process->record().dump_failures;
  // When a pool cannot start a thread, nor can we, and that is an incident worth having.
  captures_.help();
}

bool Recorder::is_recorded(const IncidentRequest& occasion) {
  const std::vector<model::IncidentEntry> entries = store_.list();
  return std::any_of(entries.begin(), entries.end(), [&](const model::IncidentEntry& entry) {
    const auto margin = std::max<std::chrono::milliseconds>(options_.dump_interval, std::chrono::seconds(1));
    return entry.process == occasion.process->record().name && entry.kind == occasion.finding.kind &&
           entry.pool == occasion.finding.pool && entry.time > occasion.time - margin;
  });
}

model::Snapshot Recorder::capture(IncidentRequest& occasion) {
  if (occasion.remains) return std::move(*occasion.remains);
  Process& process = *occasion.process;
  if (occasion.exhaustion) let_workers_begin(process, occasion.exhaustion->pool);
  std::string reason;
  try {
    model::Snapshot snapshot = process.take_snapshot({.first_pool = occasion.finding.pool});
    ++process.record().incident_dumps;
    return snapshot;
  } catch (const source::ProcessGone&) {
    reason = "the process ended before they could be taken.";
  } catch (const std::runtime_error& error) {
    ++process.record().dump_failures;
    reason = error.what();
  }
  model::Snapshot snapshot = process.ledger_snapshot();
  snapshot.notes.push_back("There are no stacks: " + reason);
  return snapshot;
}

model::Stillness Recorder::second_look(const model::Snapshot& snapshot) {
  captures_.pause(std::chrono::milliseconds(100));
  model::Stillness stillness{.seconds =
                                 model::seconds_between(snapshot.time, std::chrono::system_clock::now())};
  const proc::TaskFolder tasks(snapshot.pid);
  for (const model::Thread& thread : snapshot.threads) {
    const auto schedstat = tasks.schedstat(thread.id);
    if (schedstat && has_not_run(thread, *schedstat)) stillness.thread_ids.push_back(thread.id);
  }
  return stillness;
}

void Recorder::make_incident(IncidentRequest& occasion) {
  ProcessRecord& record = occasion.process->record();
  const auto incident = std::make_shared<model::Incident>();
  incident->dump = diagnose::examine(capture(occasion));
  lead_with_cause(incident->dump, occasion);
  incident->entry = {.kind = occasion.finding.kind,
                     .process = record.name,
                     .pool = occasion.finding.pool,
                     .time = occasion.time,
                     .summary = incident->dump.findings.front().summary,
                     .owner = incident->dump.snapshot.owner};
  incident->exhaustion = std::move(occasion.exhaustion);
  incident->history = std::move(occasion.history);
  if (!incident->dump.snapshot.threads.empty()) incident->stillness = second_look(incident->dump.snapshot);

  // Before it is listed, so that whoever has seen it finds it counted.
  ++record.incidents.at(static_cast<std::size_t>(incident->entry.kind));
  const incident::IncidentStore::Receipt receipt = store_.add(incident);
  if (!receipt.failure.empty()) ++record.dump_failures;
  announce(incident, receipt);
}

void Recorder::announce(const std::shared_ptr<const model::Incident>& incident,
                        const incident::IncidentStore::Receipt& receipt) {
  const model::IncidentEntry& entry = incident->entry;
  const std::size_t threads = incident->dump.snapshot.threads.size();
  const std::string what =
      threads == 0 ? "A record without stacks" : "A dump of " + model::count_text(threads, "thread");
  std::string where =
      receipt.path.empty() ? "is kept in memory as " + entry.id : "is in " + receipt.path.string();
  if (!receipt.failure.empty()) where += " (" + receipt.failure + "; choose another dump directory)";
  log_.write(base::LogLevel::warning,
             "Incident in " + entry.process + ": " + entry.summary + ". " + what + ' ' + where,
             {{"id", entry.id},
              {"kind", std::string(model::name_of(entry.kind))},
              {"process", entry.process},
              {"pool", entry.pool},
              {"summary", entry.summary},
              {"tasks", running_tasks(*incident)},
              {"path", receipt.path.string()}});

  if (!options_.on_incident) return;
  // The job may outlive the observer, if the host's code hangs.
  const auto job = [callback = callback_, incident, path = receipt.path] { (*callback)(incident, path); };
  if (!callbacks_.post(job)) log_.warning("The incident callback has fallen behind, and misses " + entry.id);
}

}  // namespace threadvitals::watch
