#include <numeric>

#include "observer/diagnose/wait_graph.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/json.hpp"
#include "observer/render/json_parts.hpp"

namespace threadvitals::render {
namespace {

void put_wait(Document& object, const model::Snapshot& snapshot, const model::Thread& thread) {
  const model::Wait& wait = *thread.wait;
  object["waitKind"] = model::spelled(wait.kind, model::wait_kind_names);
  object["waitTimed"] = wait.timed;
  put_unless_empty(object, "systemCall", wait.system_call);
  if (wait.descriptor) object["descriptor"] = *wait.descriptor;
  put_unless_empty(object, "resource", model::resource_text(wait.resource));
  if (wait.lock_address != 0) object["lockAddress"] = model::hex_text(wait.lock_address);
  put_unless_empty(object, "lockName", wait.lock_name);
  if (wait.owner_id != 0) object["lockOwnerId"] = wait.owner_id;
  if (const diagnose::Node owner = diagnose::node_with_id(snapshot, wait.owner_id);
      owner && wait.owner_id != 0)
    object["lockOwnerName"] = owner->name;
  if (wait.owner_namespace_id != 0) object["lockOwnerNamespaceId"] = wait.owner_namespace_id;
  if (wait.confirmed) object["lockConfirmed"] = true;
  if (!wait.owner_pids.empty()) {
    object["lockOwnerPid"] = wait.owner_pids.front();
    if (const model::Snapshot* process = diagnose::process_with_id(snapshot, wait.owner_pids.front()))
      put_unless_empty(object, "lockOwnerProcess", process->process);
  }
  if (wait.owner_pids.size() > 1) object["lockOwnerPids"] = wait.owner_pids;
  if (wait.writing) object["waitWriting"] = true;
  put_unless_empty(object, "awaitedPool", wait.pool);
  if (wait.task) object["awaitedTask"] = *wait.task;
  put_unless_empty(object, "kernelFunction", wait.kernel_function);
}

Document thread_document(const model::Snapshot& snapshot, const model::Thread& thread) {
  Document object;
  object["threadId"] = thread.id;
  object["namespaceThreadId"] = thread.namespace_id;
  object["threadName"] = thread.name;
  object["threadState"] = model::spelled(thread.state, model::thread_state_names);
  object["kernelState"] = std::string(1, static_cast<char>(thread.kernel_state));
  if (thread.wait) put_wait(object, snapshot, thread);
  put_unless_empty(object, "pool", thread.pool);
  if (thread.task) {
    object["task"] = *thread.task;
    object["taskSeconds"] = thread.task_seconds;
    put_unless_empty(object, "context", thread.context);
  }
  object["cpuSeconds"] = thread.cpu_seconds;
  object["runqueueWaitSeconds"] = thread.runqueue_wait_seconds;
  object["elapsedSeconds"] = thread.elapsed_seconds;
  object["runCount"] = thread.run_count;
  if (thread.wait_seconds) object["waitSeconds"] = *thread.wait_seconds;
  if (thread.cpu_share) object["cpuShare"] = *thread.cpu_share;
  if (thread.idle) object["idle"] = *thread.idle;
  if (thread.quiet_seconds) object["quietSeconds"] = *thread.quiet_seconds;
  if (thread.runqueue_share) object["runqueueShare"] = *thread.runqueue_share;
  object["stackComplete"] = thread.stack_complete;
  put_unless_empty(object, "stackProblem", thread.stack_problem);
  object["stackTrace"] =
      array_from(thread.frames, [&](const model::Frame& frame) { return frame_document(snapshot, frame); });
  return object;
}

Document worker_document(const model::Worker& worker, model::Time now) {
  Document object;
  object["namespaceThreadId"] = worker.namespace_thread_id;
  if (!worker.task) return object;
  // A corrupt ledger may give any duration.
  const double age = std::min(std::max(0.0, worker.task->seconds), 1e9);
  object["task"] = worker.task->label;
  object["taskSeconds"] = worker.task->seconds;
  put_unless_empty(object, "context", worker.task->context);
  object["since"] = model::time_text(
      now - std::chrono::duration_cast<model::Time::duration>(std::chrono::duration<double>(age)));
  if (worker.task->exempt) object["exempt"] = true;
  return object;
}

Document kind_document(const model::TaskKind& kind) {
  const auto times = [](const model::DurationHistogram& histogram) {
    return Document{{"buckets", histogram.counts}, {"sumSeconds", histogram.sum_seconds}};
  };
  return {{"name", kind.name}, {"wait", times(kind.wait)}, {"run", times(kind.run)}};
}

Document key_document(const model::Key& key) {
  Document object{
      {"key", key.name}, {"queued", key.queued}, {"oldestQueuedSeconds", key.oldest_queued_seconds}};
  if (key.halted_seconds) {
    object["haltedSeconds"] = *key.halted_seconds;
    object["failure"] = key.failure;
  }
  return object;
}

void put_group(Document& object, const model::Group& group) {
  object["keyCapacity"] = group.key_capacity ? Document(*group.key_capacity) : Document();
  object["keys"] = group.keys;
  object["haltedKeys"] = group.halted_keys;
  object["inHandlers"] = group.in_handlers;
  object["stalledProducers"] = group.stalled_producers;
  object["failedBatches"] = group.failed_batches;
  object["deepestKeys"] = array_from(group.deepest_keys, key_document);
}

Document pool_document(const model::Pool& pool, model::Time now, Document object = {}) {
  object["name"] = pool.name;
  object["kind"] = model::spelled(pool.kind, model::pool_kind_names);
  object["state"] = model::spelled(pool.state, model::pool_state_names);
  object["threads"] = pool.threads;
  object["active"] = pool.active;
  object["largest"] = pool.largest;
  object["coreThreads"] = pool.core_threads;
  object["maxThreads"] = pool.max_threads;
  object["canGrow"] = pool.can_grow;
  object["queued"] = pool.queued;
  object["queueCapacity"] = pool.queue_capacity ? Document(*pool.queue_capacity) : Document();
  object["submitted"] = pool.submitted;
  object["completed"] = pool.completed;
  object["failed"] = pool.failed;
  object["dropped"] = pool.dropped;
  if (pool.expired > 0) object["expired"] = pool.expired;
  object["rejected"] = {{"exhausted", pool.rejected.exhausted},
                        {"shutdown", pool.rejected.shutdown},
                        {"spawnFailed", pool.rejected.spawn_failed}};
  object["workerDeaths"] = {{"exception", pool.deaths.exception},
                            {"threadExit", pool.deaths.thread_exit},
                            {"vanished", pool.deaths.vanished}};
  object["workerReplacements"] = pool.replacements;
  object["stuckAfterSeconds"] = pool.stuck_after_seconds;
  object["stuckTasks"] = pool.stuck_tasks;
  object["oldestQueuedSeconds"] = pool.oldest_queued_seconds;
  object["oldestRunningSeconds"] = pool.oldest_running_seconds;
  object["busySeconds"] = pool.busy_seconds;
  object["saturatedSeconds"] = pool.saturated_seconds;
  if (!pool.queued_labels.empty()) object["queuedTasks"] = pool.queued_labels;
  if (!pool.kinds.empty()) object["kinds"] = array_from(pool.kinds, kind_document);
  if (pool.group) put_group(object, *pool.group);
  object["workers"] =
      array_from(pool.workers, [now](const model::Worker& worker) { return worker_document(worker, now); });
  return object;
}

Document link_document(const model::ChainLink& link) {
  Document object{{"threadId", link.thread_id}, {"who", link.who}, {"activity", link.activity}};
  put_unless_empty(object, "work", link.work);
  put_unless_empty(object, "awaited", link.awaited);
  put_unless_empty(object, "tie", link.tie);
  return object;
}

Document finding_document(const model::Finding& finding) {
  Document object;
  object["kind"] = model::name_of(finding.kind);
  object["summary"] = finding.summary;
  put_unless_empty(object, "pool", finding.pool);
  object["threadIds"] = finding.thread_ids;
  if (!finding.waiting_thread_ids.empty()) object["waitingThreadIds"] = finding.waiting_thread_ids;
  if (finding.root_thread_id != 0) object["rootThreadId"] = finding.root_thread_id;
  if (finding.proven) object["proven"] = true;
  if (!finding.chain.empty()) object["chain"] = array_from(finding.chain, link_document);
  return object;
}

Document crash_document(const model::Crash& crash) {
  Document object{{"signal", crash.signal},
                  {"signalName", model::signal_text(crash.signal)},
                  {"threadId", crash.thread_id}};
  if (crash.fault_address) object["faultAddress"] = model::hex_text(*crash.fault_address);
  if (crash.sender_pid) object["senderPid"] = *crash.sender_pid;
  return object;
}

Document entry_document(const model::IncidentEntry& entry) {
  Document object = {
      {"id", entry.id},     {"kind", model::name_of(entry.kind)},   {"process", entry.process},
      {"pool", entry.pool}, {"time", model::time_text(entry.time)}, {"summary", entry.summary}};
  object["pid"] = entry.pid;
  if (entry.process_start_time) object["processStartTime"] = model::time_text(*entry.process_start_time);
  return object;
}

/// `object` with the dump's members after its own.
std::string with_dump(Document object, const model::Dump& dump) {
  const model::Snapshot& snapshot = dump.snapshot;
  object["time"] = model::time_text(snapshot.time);
  object["host"] = snapshot.host;
  object["pid"] = snapshot.pid;
  object["process"] = snapshot.process;
  if (snapshot.recorded) object["fromCoreFile"] = true;
  if (snapshot.crash) object["crash"] = crash_document(*snapshot.crash);
  object["findings"] = array_from(dump.findings, finding_document);
  put_unless_empty(object, "unchecked", snapshot.unchecked);
  if (!dump.highlights.empty()) {
    object["highlights"] = array_from(dump.highlights, [](const model::Highlight& highlight) {
      return Document{{"summary", highlight.summary}, {"threadIds", highlight.thread_ids}};
    });
  }
  put_unless_empty(object, "title", snapshot.title);
  if (snapshot.frozen) object["frozen"] = true;
  object["hints"] = dump.hints;
  object["notes"] = snapshot.notes;
  object["stacksReadable"] = snapshot.stacks_readable;
  if (snapshot.throttled_share > 0) object["throttledShare"] = snapshot.throttled_share;
  object["pools"] =
      array_from(snapshot.pools, [&](const model::Pool& pool) { return pool_document(pool, snapshot.time); });
  object["modules"] = array_from(snapshot.modules, module_document);
  // A tree of every frame would take ten times the memory of the text, so threads go in one at a time.
  std::string text = serialized(object);
  text.back() = ',';
  text += "\"threads\":[";
  for (const model::Thread* thread : model::crashed_thread_first(snapshot)) {
    if (text.back() != '[') text += ',';
    text += serialized(thread_document(snapshot, *thread));
  }
  return text + "]}\n";
}

}  // namespace

std::string json(const model::Dump& dump) { return with_dump({{"schemaVersion", schema_version}}, dump); }

std::string json(const model::Incident& incident) {
  Document object = {{"schemaVersion", schema_version}};
  object.update(entry_document(incident.entry));
  // "time" is the dump's, as in every dump.
  object["incidentTime"] = model::time_text(incident.entry.time);
  if (incident.entry.owner) object["ownerId"] = *incident.entry.owner;
  if (const auto& exhaustion = incident.exhaustion) {
    object["exhaustion"] = {
        {"time", model::time_text(exhaustion->time)},
        {"trigger", model::spelled(exhaustion->trigger, model::trigger_names)},
        {"stacksDelaySeconds",
         std::max(0.0, model::seconds_between(exhaustion->time, incident.dump.snapshot.time))},
        {"pool", pool_document(exhaustion->pool, exhaustion->time)}};
  }
  object["history"] = array_from(incident.history, history_document);
  if (incident.stillness) {
    object["unmoved"] = {{"seconds", incident.stillness->seconds},
                         {"threadIds", incident.stillness->thread_ids}};
  }
  std::string text = with_dump(std::move(object), incident.dump);
  if (incident.lead_up) text.insert(text.rfind('}'), ",\"leadUp\":" + history_object(*incident.lead_up));
  return text;
}

std::string incidents_json(std::span<const model::IncidentEntry> incidents) {
  return serialized({{"incidents", array_from(incidents, entry_document)}}) + '\n';
}

namespace {

Document pools_document(std::span<const model::ProcessStatus> processes, model::Time now) {
  Document pools = Document::array();
  for (const model::ProcessStatus& status : processes) {
    for (const model::Pool& pool : status.pools) {
      pools.push_back(pool_document(pool, now, {{"process", status.process}}));
    }
  }
  return {{"time", model::time_text(now)}, {"pools", std::move(pools)}};
}

Document findings_document(std::span<const model::ProcessStatus> processes) {
  Document findings = Document::array();
  Document unchecked = Document::array();
  for (const model::ProcessStatus& status : processes) {
    if (!status.unchecked.empty())
      unchecked.push_back({{"process", status.process}, {"reason", status.unchecked}});
    for (const model::Finding& finding : status.findings) {
      findings.push_back(finding_document(finding));
      findings.back()["process"] = status.process;
    }
  }
  Document object{{"findings", std::move(findings)}};
  if (!unchecked.empty()) object["unchecked"] = std::move(unchecked);
  return object;
}

Document thread_group_document(const model::ThreadGroup& group) {
  return {{"name", group.name},
          {"running", group.running},
          {"sleeping", group.sleeping},
          {"uninterruptible", group.uninterruptible},
          {"stopped", group.stopped},
          {"cpuSeconds", group.cpu_seconds},
          {"runqueueWaitSeconds", group.runqueue_wait_seconds}};
}

Document process_document(const model::ProcessStatus& status) {
  Document object{{"name", status.process},
                  {"pid", status.pid},
                  {"stacksReadable", status.stacks_readable},
                  {"incidents", std::reduce(status.incidents.begin(), status.incidents.end())},
                  {"groups", array_from(status.groups, thread_group_document)},
                  {"summary", status.summary}};
  if (status.summary_time) object["summaryTime"] = model::time_text(*status.summary_time);
  object["held"] = array_from(status.held_since, [](const auto& held) {
    return Document{{"kind", model::name_of(held.first.first)},
                    {"pool", held.first.second},
                    {"since", model::time_text(held.second)}};
  });
  if (status.exit) {
    object["exit"] = {{"pid", status.exit->pid}, {"time", model::time_text(status.exit->time)}};
    if (status.exit->signal) object["exit"]["signalName"] = model::signal_text(*status.exit->signal);
  }
  return object;
}

}  // namespace

std::string pools_json(std::span<const model::ProcessStatus> processes, model::Time now) {
  return serialized(pools_document(processes, now)) + '\n';
}

std::string findings_json(std::span<const model::ProcessStatus> processes) {
  return serialized(findings_document(processes)) + '\n';
}

std::string status_json(std::span<const model::ProcessStatus> processes, model::Time now) {
  Document object{{"version", THREADVITALS_VERSION}, {"processes", array_from(processes, process_document)}};
  object.update(findings_document(processes));
  object.update(pools_document(processes, now));
  return serialized(object) + '\n';
}

std::string json_object(std::span<const std::pair<std::string, std::string>> members) {
  Document object = Document::object();
  for (const auto& [key, value] : members) object[key] = value;
  return serialized(object);
}

}  // namespace threadvitals::render
